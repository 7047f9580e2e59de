package backdraft

// #include <backdraft.h>
import "C"

import (
	"sync"
	"unsafe"
)

// A Profile is timed samples with their stacks, names and labels.
type Profile struct {
	lock   sync.RWMutex
	handle *C.struct_bd_profile // nil once it is closed
}

// A Task is a thread, as it was labelled when it was sampled.
type Task struct {
	PID, TID                int
	Thread, Process, Cgroup string
	Container               Names
	Labels                  map[string]string
}

// A Filter passes the samples that match every field that is set. The values are globs.
type Filter struct {
	Container, Pod string
	Labels         map[string]string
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

// Tasks lists those that have samples.
func (p *Profile) Tasks() (tasks []Task, err error) {
	err = p.do(func(*call) C.int {
		task := C.struct_bd_task{size: C.sizeof_struct_bd_task}
		for C.bd_profile_task(p.handle, C.size_t(len(tasks)), &task) == 0 {
			tasks = append(tasks, Task{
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
				Labels: splitLabels(C.GoString(task.labels)),
			})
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
