package backdraft

// #include <backdraft.h>
import "C"

import (
	"os"
	"runtime"
	"sort"
	"sync"
	"time"
	"unsafe"
)

// A Profile is timed samples with their stacks, names and labels.
type Profile struct {
	lock   sync.RWMutex
	handle *C.struct_bd_profile // nil once it is closed
}

// EventInfo describes one of a profile's events.
type EventInfo struct {
	Name   string
	IsTime bool // its samples' amounts are nanoseconds, and otherwise occurrences
	Ledger Ledger
}

// A Filter passes the samples that match every field that is set. The values are globs.
type Filter struct {
	Container, Pod, Event string
	Labels                map[string]string
}

func (p *Profile) do(action func(c *call) C.int) error {
	p.lock.RLock()
	defer p.lock.RUnlock()
	if p.handle == nil {
		return ErrClosed
	}
	c := newCall()
	return c.result(action(c))
}

// Close frees the profile.
func (p *Profile) Close() {
	p.lock.Lock()
	defer p.lock.Unlock()
	C.bd_profile_destroy(p.handle)
	p.handle = nil
}

// Read reads a recording or folded stacks.
func Read(file *os.File) (*Profile, error) {
	defer runtime.KeepAlive(file)
	c := newCall()
	options := C.struct_bd_read_options{size: C.sizeof_struct_bd_read_options, name: c.text(file.Name())}
	var handle *C.struct_bd_profile
	if err := c.result(C.bd_profile_read(C.int(file.Fd()), &options, &handle, c.failure)); err != nil {
		return nil, err
	}
	return &Profile{handle: handle}, nil
}

// Merge makes one profile of several, which may come from other hosts. If step is above 0, like
// samples are summed over steps of that length.
func Merge(step time.Duration, profiles ...*Profile) (*Profile, error) {
	// Each is locked once, and in the same order as by any other merge, or Close could deadlock.
	ordered := append([]*Profile(nil), profiles...)
	address := func(i int) uintptr { return uintptr(unsafe.Pointer(ordered[i])) }
	sort.Slice(ordered, func(i, j int) bool { return address(i) < address(j) })
	for i, p := range ordered {
		if i == 0 || p != ordered[i-1] {
			p.lock.RLock()
			defer p.lock.RUnlock()
		}
	}
	handles := make([]*C.struct_bd_profile, len(profiles)+1)
	for i, p := range profiles {
		if handles[i] = p.handle; p.handle == nil {
			return nil, ErrClosed
		}
	}
	options := C.struct_bd_merge_options{size: C.sizeof_struct_bd_merge_options}
	if step > 0 {
		options.step_ns = C.uint64_t(step)
	}
	var handle *C.struct_bd_profile
	c := newCall()
	status := C.bd_profile_merge(&handles[0], C.size_t(len(profiles)), &options, &handle, c.failure)
	if err := c.result(status); err != nil {
		return nil, err
	}
	return &Profile{handle: handle}, nil
}

// Events lists the profile's events.
func (p *Profile) Events() (events []EventInfo, err error) {
	err = p.do(func(*call) C.int {
		info := C.struct_bd_event_info{size: C.sizeof_struct_bd_event_info}
		for C.bd_profile_event(p.handle, C.uint(len(events)), &info) == 0 {
			isTime := bool(info.period_is_time || info.in_microseconds)
			events = append(events, EventInfo{C.GoString(info.name), isTime, ledgerOf(info.ledger)})
		}
		return 0
	})
	return events, err
}

// Tasks lists those that have samples.
func (p *Profile) Tasks() (tasks []Task, err error) {
	err = p.do(func(*call) C.int {
		task := C.struct_bd_task{size: C.sizeof_struct_bd_task}
		for C.bd_profile_task(p.handle, C.size_t(len(tasks)), &task) == 0 {
			tasks = append(tasks, *taskOf(&task))
		}
		return 0
	})
	return tasks, err
}

// Filter makes a new profile of the samples that pass.
func (p *Profile) Filter(filter Filter) (*Profile, error) {
	labels, err := joinLabels(filter.Labels)
	if err != nil {
		return nil, err
	}
	var handle *C.struct_bd_profile
	err = p.do(func(c *call) C.int {
		chosen := C.struct_bd_filter{
			size:      C.sizeof_struct_bd_filter,
			container: c.text(filter.Container),
			pod:       c.text(filter.Pod),
			event:     c.text(filter.Event),
			labels:    c.text(labels),
		}
		return C.bd_profile_filter(p.handle, &chosen, &handle, c.failure)
	})
	if err != nil {
		return nil, err
	}
	return &Profile{handle: handle}, nil
}

// Export gives the profile in a format such as "pprof", "folded", "svg" or "html".
func (p *Profile) Export(format string) ([]byte, error) {
	var data unsafe.Pointer
	var size C.size_t
	err := p.do(func(c *call) C.int {
		options := C.struct_bd_write_options{
			size: C.sizeof_struct_bd_write_options, format: c.text(format),
		}
		return C.bd_profile_export(p.handle, &options, &data, &size, c.failure)
	})
	defer C.bd_free(data)
	return append([]byte(nil), unsafe.Slice((*byte)(data), size)...), err
}
