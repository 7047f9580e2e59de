package backdraft

// #include <backdraft.h>
import "C"

import (
	"time"
	"unsafe"
)

// A Task is a thread, as it was labelled when it was sampled.
type Task struct {
	PID, TID                int
	Thread, Process, Cgroup string
	Container               Names
	Image                   string
	Labels                  map[string]string // the host's, as from SetLabels
	ProgramLabels           map[string]string // read from the program, which may say anything
}

// FrameKind tells where a frame's code lies.
type FrameKind int

// A JITFrame is generated or interpreted code. An UnknownFrame lies in no known mapping.
const (
	UnknownFrame FrameKind = C.BD_FRAME_UNKNOWN
	NativeFrame  FrameKind = C.BD_FRAME_NATIVE
	KernelFrame  FrameKind = C.BD_FRAME_KERNEL
	JITFrame     FrameKind = C.BD_FRAME_JIT
)

// A Frame is one function of a stack. Its strings are empty where they are unknown.
type Frame struct {
	Kind                FrameKind
	Name, File, Module  string
	Line                int
	Inlined             bool   // into the next frame
	Address             uint64 // within the module
	SystemName, BuildID string // a live sample lacks these
}

// A Stack is frames, innermost first.
type Stack struct {
	Frames []Frame
	Cut    string // why it ends early, such as "stack_limit"; empty if it is whole
}

// A Sample is one of a profile's, or several that a merge has summed.
type Sample struct {
	Event  string
	Time   time.Time // zero for folded stacks
	Weight uint64    // as in folded output
	Amount uint64    // the nanoseconds or occurrences that Weight stands for
	Count  uint64    // how many samples this is
	CPU    int
	Task   *Task // within one walk, samples share these two
	Stack  *Stack
}

func taskOf(task *C.struct_bd_task) *Task {
	ours := &Task{
		PID:     int(task.pid),
		TID:     int(task.tid),
		Thread:  C.GoString(task.comm),
		Process: C.GoString(task.process_name),
		Cgroup:  C.GoString(task.cgroup),
		Container: Names{
			ID:        C.GoString(task.container_id),
			Name:      C.GoString(task.container_name),
			Pod:       C.GoString(task.pod),
			Namespace: C.GoString(task.pod_namespace),
		},
		Image:         C.GoString(task.image),
		Labels:        map[string]string{},
		ProgramLabels: map[string]string{},
	}
	label := C.struct_bd_label{size: C.sizeof_struct_bd_label}
	for i := C.size_t(0); C.bd_task_label(task, i, &label) == 0; i++ {
		key, value := C.GoString(&label.key[0]), C.GoString(&label.value[0])
		switch label.origin {
		case C.BD_LABEL_HOST:
			ours.Labels[key] = value
		case C.BD_LABEL_PROGRAM:
			ours.ProgramLabels[key] = value
		}
	}
	return ours
}

func frameOf(frame *C.struct_bd_frame) Frame {
	return Frame{
		Kind:    FrameKind(frame.kind),
		Name:    C.GoString(frame.name),
		File:    C.GoString(frame.file),
		Module:  C.GoString(frame.module),
		Line:    int(frame.line),
		Inlined: bool(frame.inlined),
		Address: uint64(frame.address),
	}
}

func newStack(cut C.enum_bd_cut) *Stack {
	if cut == C.BD_CUT_NONE {
		return &Stack{}
	}
	return &Stack{Cut: C.GoString(C.bd_cut_name(cut))}
}

// A walk converts each task, stack and location once. Its methods need the profile's lock.
type walk struct {
	profile   *Profile
	tasks     map[C.size_t]*Task
	stacks    map[C.size_t]*Stack
	locations map[C.uint32_t][]Frame
}

func (w *walk) task(index C.size_t) *Task {
	if w.tasks[index] == nil {
		task := C.struct_bd_task{size: C.sizeof_struct_bd_task}
		C.bd_profile_task(w.profile.handle, index, &task)
		w.tasks[index] = taskOf(&task)
	}
	return w.tasks[index]
}

func (w *walk) frames(location C.uint32_t) []Frame {
	if w.locations[location] == nil {
		info := C.struct_bd_frame_info{size: C.sizeof_struct_bd_frame_info}
		for i := C.size_t(0); C.bd_profile_frame(w.profile.handle, C.size_t(location), i, &info) == 0; i++ {
			frame := frameOf(&info.frame)
			frame.SystemName, frame.BuildID = C.GoString(info.system_name), C.GoString(info.build_id)
			w.locations[location] = append(w.locations[location], frame)
		}
	}
	return w.locations[location]
}

func (w *walk) stack(index C.size_t) *Stack {
	if w.stacks[index] == nil {
		stack := C.struct_bd_stack{size: C.sizeof_struct_bd_stack}
		C.bd_profile_stack(w.profile.handle, index, &stack)
		ours := newStack(stack.cut)
		for _, location := range unsafe.Slice(stack.locations, stack.depth) {
			ours.Frames = append(ours.Frames, w.frames(location)...)
		}
		w.stacks[index] = ours
	}
	return w.stacks[index]
}

// Walk passes the samples to visit in order of time, until it returns false. visit may keep them,
// and may call the profile's methods.
func (p *Profile) Walk(visit func(sample *Sample) bool) error {
	w := walk{p, map[C.size_t]*Task{}, map[C.size_t]*Stack{}, map[C.uint32_t][]Frame{}}
	info := C.struct_bd_profile_info{size: C.sizeof_struct_bd_profile_info}
	row := C.struct_bd_sample{size: C.sizeof_struct_bd_sample}
	events, err := p.Events()
	if err == nil {
		err = p.do(func(*call) C.int { return C.bd_profile_info(p.handle, &info) })
	}
	read := func(index C.size_t) (*Sample, error) {
		p.lock.RLock()
		defer p.lock.RUnlock()
		if p.handle == nil {
			return nil, ErrClosed
		}
		if C.bd_profile_sample(p.handle, index, &row) != 0 {
			return nil, nil
		}
		sample := &Sample{
			Event:  events[row.event].Name,
			Weight: uint64(row.weight),
			Amount: uint64(row.amount),
			Count:  uint64(row.count),
			CPU:    int(row.cpu),
			Task:   w.task(row.task),
			Stack:  w.stack(row.stack),
		}
		if info.wall_start != 0 {
			sample.Time = time.Unix(0, int64(info.wall_start+row.time-info.start))
		}
		return sample, nil
	}
	for index := C.size_t(0); err == nil; index++ {
		var sample *Sample
		if sample, err = read(index); sample == nil || !visit(sample) {
			break
		}
	}
	return err
}
