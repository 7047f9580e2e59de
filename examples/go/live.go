package backdraft

// #include <backdraft.h>
import "C"

import (
	"time"
	"unsafe"
)

// OccurrenceKind tells what has happened.
type OccurrenceKind int

// Sampled is a sample of a live event. The fields of a Loss say what was lost, how much, and why.
const (
	Sampled OccurrenceKind = C.BD_OCCURRENCE_SAMPLE
	Fork    OccurrenceKind = C.BD_OCCURRENCE_FORK
	Exec    OccurrenceKind = C.BD_OCCURRENCE_EXEC
	Mmap    OccurrenceKind = C.BD_OCCURRENCE_MMAP
	Exit    OccurrenceKind = C.BD_OCCURRENCE_EXIT
	Loss    OccurrenceKind = C.BD_OCCURRENCE_LOSS
)

// An Occurrence is something that has just happened. Options.Live may keep it.
type Occurrence struct {
	Kind          OccurrenceKind
	Event         string // the event's name, or "fork", "exec", "mmap", "exit" or "lost"
	Time          time.Time
	CPU, PID, TID int
	Thread        string
	Fields        map[string]any // such as a tracepoint's; each is a uint64, an int64 or a string
	Task          *Task          // these two are nil unless this is a sample
	Stack         *Stack
}

func valueOf(field *C.struct_bd_field) any {
	switch field.kind {
	case C.BD_FIELD_TEXT:
		return C.GoString(field.text)
	case C.BD_FIELD_SIGNED:
		return int64(field.number)
	default:
		return uint64(field.number)
	}
}

func occurrenceOf(occurrence *C.struct_bd_occurrence) *Occurrence {
	ours := &Occurrence{
		Kind:   OccurrenceKind(occurrence.kind),
		Event:  C.GoString(occurrence.event),
		Time:   timeOf(occurrence.time),
		CPU:    int(occurrence.cpu),
		PID:    int(occurrence.pid),
		TID:    int(occurrence.tid),
		Thread: C.GoString(occurrence.comm),
		Fields: map[string]any{},
	}
	fields := unsafe.Slice(occurrence.fields, occurrence.field_count)
	for i := range fields {
		ours.Fields[C.GoString(fields[i].name)] = valueOf(&fields[i])
	}
	if occurrence.task != nil {
		ours.Task, ours.Stack = taskOf(occurrence.task), newStack(occurrence.cut)
		frames := unsafe.Slice(occurrence.frames, occurrence.frame_count)
		for i := range frames {
			ours.Stack.Frames = append(ours.Stack.Frames, frameOf(&frames[i]))
		}
	}
	return ours
}
