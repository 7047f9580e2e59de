package backdraft

// #include <backdraft.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// LogLevel tells how much a message matters.
type LogLevel int

// The levels, most urgent first.
const (
	LogWarning LogLevel = C.BD_LOG_WARNING
	LogNotice  LogLevel = C.BD_LOG_NOTICE
	LogDebug   LogLevel = C.BD_LOG_DEBUG
)

// Names are those of a container and its pod. Each is empty where it is unknown.
type Names struct {
	ID, Name, Pod, Namespace string
}

// Resolution is the answer of Options.Resolve.
type Resolution int

// With Declined the library's own names stand. With Later they do for now, and it asks again.
const (
	Declined Resolution = C.BD_RESOLVE_DECLINED
	Resolved Resolution = C.BD_RESOLVED
	Later    Resolution = C.BD_RESOLVE_LATER
)

// A callback's context is C memory that holds a handle, since C may keep no Go pointer.
func optionsOf(context unsafe.Pointer) *Options {
	return (*cgo.Handle)(context).Value().(*Options)
}

//export backdraftLog
func backdraftLog(context unsafe.Pointer, level C.enum_bd_log_level, message *C.char) {
	optionsOf(context).Log(LogLevel(level), C.GoString(message))
}

func fill(field []C.char, text string) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&field[0])), len(field))
	bytes[copy(bytes[:len(bytes)-1], text)] = 0
}

//export backdraftResolve
func backdraftResolve(context unsafe.Pointer, cgroup *C.char, container *C.struct_bd_container) C.enum_bd_resolution {
	names := Names{
		ID:        C.GoString(&container.id[0]),
		Name:      C.GoString(&container.name[0]),
		Pod:       C.GoString(&container.pod[0]),
		Namespace: C.GoString(&container.pod_namespace[0]),
	}
	answer := optionsOf(context).Resolve(C.GoString(cgroup), &names)
	fill(container.id[:], names.ID)
	fill(container.name[:], names.Name)
	fill(container.pod[:], names.Pod)
	fill(container.pod_namespace[:], names.Namespace)
	return C.enum_bd_resolution(answer)
}

//export backdraftOccurrence
func backdraftOccurrence(context unsafe.Pointer, occurrence *C.struct_bd_occurrence) {
	optionsOf(context).Live(occurrenceOf(occurrence))
}
