package backdraft

// #include <backdraft.h>
// #include <fcntl.h>
// #include <stdlib.h>
// #include <time.h>
//
// extern void backdraftLog(void *, enum bd_log_level, char *);
// extern enum bd_resolution backdraftResolve(void *, char *, struct bd_container *);
// extern void backdraftOccurrence(void *, struct bd_occurrence *);
//
// static int duplicate(int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }
//
// static uint64_t now(void) {
//	struct timespec time;
//	clock_gettime(CLOCK_MONOTONIC, &time);
//	return time.tv_sec * 1000000000ULL + time.tv_nsec;
// }
import "C"

import (
	"os"
	"runtime/cgo"
	"sync"
	"time"
	"unsafe"
)

// Options configure a collector. A zero field means the default.
type Options struct {
	Frequency       int           // samples a second of CPU time
	Window          time.Duration // keep only this much of the past
	WindowBytes     uint64        // and less of it, past this much memory
	HostRoot        string        // where the container runtimes' files are
	ChangingTargets bool          // targets may be added and removed after Start
	LiveProcesses   bool          // Live also gets each fork, exec, mapping and exit

	// The callbacks must not call the collector's methods. Resolve may block. While Live runs, the
	// collector's methods wait. If it falls too far behind, it gets a Loss.
	Live    func(occurrence *Occurrence)
	Log     func(level LogLevel, message string)
	Resolve func(cgroup string, names *Names) Resolution
}

// A Target is something to sample, or to label.
type Target struct {
	kind C.enum_bd_target_kind
	pid  int
	name string
}

// Machine is everything that runs.
func Machine() Target { return Target{kind: C.BD_TARGET_MACHINE} }

// Process is a process. Sampling it includes its descendants.
func Process(pid int) Target { return Target{kind: C.BD_TARGET_PROCESS, pid: pid} }

// Cgroup is a cgroup with its descendants.
func Cgroup(path string) Target { return Target{kind: C.BD_TARGET_CGROUP, name: path} }

// Container is each container whose id begins with pattern, or whose name matches it as a glob.
func Container(pattern string) Target { return Target{kind: C.BD_TARGET_CONTAINER, name: pattern} }

// Pod is each pod whose NAME or NAMESPACE/NAME matches a glob.
func Pod(pattern string) Target { return Target{kind: C.BD_TARGET_POD, name: pattern} }

func (t Target) forC(c *call) *C.struct_bd_target {
	return &C.struct_bd_target{
		size: C.sizeof_struct_bd_target, kind: t.kind, pid: C.int(t.pid), name: c.text(t.name),
	}
}

// An Event is something to take samples of. Set at most one of Frequency and Period.
type Event struct {
	Name      string // as `backdraft record -e` takes it, such as "off-cpu" or "sched:sched_switch"
	Frequency int    // samples a second
	Period    uint64 // occurrences for each sample
	Live      bool   // also pass each sample to Options.Live
	NoStack   bool
}

// Ledger accounts for every sample. After Stop, Taken is the sum of the others.
type Ledger struct {
	Taken, Delivered, Overwritten, Dropped uint64
}

func ledgerOf(l C.struct_bd_ledger) Ledger {
	return Ledger{uint64(l.taken), uint64(l.delivered), uint64(l.overwritten), uint64(l.dropped)}
}

// timeOf turns a time of CLOCK_MONOTONIC into the wall clock's.
func timeOf(monotonic C.uint64_t) time.Time {
	return time.Now().Add(time.Duration(monotonic - C.now()))
}

// A Collector samples its targets from Start to Stop.
type Collector struct {
	lock    sync.Mutex
	handle  *C.struct_bd_collector // nil once it is closed
	context *cgo.Handle            // in C memory
	news    *os.File
}

// New makes a collector that has no target yet.
func New(options Options) (*Collector, error) {
	context := (*cgo.Handle)(C.malloc(C.sizeof_uintptr_t))
	*context = cgo.NewHandle(&options)
	collector, c := &Collector{context: context}, newCall()
	chosen := C.struct_bd_options{
		size:             C.sizeof_struct_bd_options,
		frequency:        C.uint32_t(options.Frequency),
		window_ns:        C.uint64_t(options.Window),
		window_bytes:     C.uint64_t(options.WindowBytes),
		host_root:        c.text(options.HostRoot),
		changing_targets: C.bool(options.ChangingTargets),
		live_processes:   C.bool(options.LiveProcesses),
		context:          unsafe.Pointer(context),
	}
	if options.Log != nil {
		chosen.on_log = (*C.bd_log_fn)(C.backdraftLog)
	}
	if options.Live != nil {
		chosen.on_occurrence = (*C.bd_occurrence_fn)(C.backdraftOccurrence)
	}
	if options.Resolve != nil {
		chosen.resolve = (*C.bd_resolver_fn)(C.backdraftResolve)
	}
	var handle *C.struct_bd_collector
	err := c.result(C.bd_collector_create(&chosen, &handle, c.failure))
	if err == nil {
		collector.handle = handle
		err = collector.listen()
	}
	if err != nil {
		collector.Close()
		return nil, err
	}
	return collector, nil
}

// listen steps the collector whenever Go's own poller finds its descriptor readable.
func (co *Collector) listen() error {
	fd, err := C.duplicate(C.bd_collector_fd(co.handle))
	if fd < 0 {
		return err
	}
	co.news = os.NewFile(uintptr(fd), "backdraft")
	raw, err := co.news.SyscallConn()
	if err == nil {
		go raw.Read(func(uintptr) bool { return co.Err() == ErrClosed })
	}
	return err
}

func (co *Collector) do(action func(c *call) C.int) error {
	co.lock.Lock()
	defer co.lock.Unlock()
	if co.handle == nil {
		return ErrClosed
	}
	c := newCall()
	return c.result(action(c))
}

// Close stops the collector and frees it. No callback runs after it has returned.
func (co *Collector) Close() {
	co.lock.Lock()
	C.bd_collector_destroy(co.handle)
	context := co.context
	co.handle, co.context = nil, nil
	co.lock.Unlock()
	if context != nil {
		co.news.Close()
		context.Delete()
		C.free(unsafe.Pointer(context))
	}
}

// Err tells whether collecting has broken down.
func (co *Collector) Err() error {
	return co.do(func(c *call) C.int { return C.bd_collector_step(co.handle, c.failure) })
}

// Start begins sampling. A collector runs once.
func (co *Collector) Start() error {
	return co.do(func(c *call) C.int { return C.bd_collector_start(co.handle, c.failure) })
}

// Stop ends sampling. Snapshots can still be taken.
func (co *Collector) Stop() error {
	return co.do(func(c *call) C.int { return C.bd_collector_stop(co.handle, c.failure) })
}

// AddEvent must come before Start. With no event and no LiveProcesses, "cpu-clock" is sampled.
func (co *Collector) AddEvent(event Event) error {
	return co.do(func(c *call) C.int {
		chosen := C.struct_bd_event{
			size:      C.sizeof_struct_bd_event,
			name:      c.text(event.Name),
			frequency: C.uint32_t(event.Frequency),
			period:    C.uint64_t(event.Period),
			live:      C.bool(event.Live),
			no_stack:  C.bool(event.NoStack),
		}
		return C.bd_collector_add_event(co.handle, &chosen, c.failure)
	})
}

// AddTarget needs Options.ChangingTargets after Start.
func (co *Collector) AddTarget(target Target) error {
	return co.do(func(c *call) C.int {
		return C.bd_collector_add_target(co.handle, target.forC(c), c.failure)
	})
}

// RemoveTarget undoes AddTarget.
func (co *Collector) RemoveTarget(target Target) error {
	return co.do(func(c *call) C.int {
		return C.bd_collector_remove_target(co.handle, target.forC(c), c.failure)
	})
}

// SetFrequency changes the rate of a running collector's first event.
func (co *Collector) SetFrequency(frequency int) error {
	return co.do(func(c *call) C.int {
		return C.bd_collector_set_frequency(co.handle, 0, C.uint32_t(frequency), c.failure)
	})
}

// SetLabels replaces the labels of the machine, a cgroup or a process, from now on.
func (co *Collector) SetLabels(subject Target, labels map[string]string) error {
	text, err := joinLabels(labels)
	if err != nil {
		return err
	}
	return co.do(func(c *call) C.int {
		return C.bd_collector_set_labels(co.handle, subject.forC(c), c.text(text), c.failure)
	})
}

// Ledger counts the samples so far.
func (co *Collector) Ledger() (Ledger, error) {
	stats := C.struct_bd_stats{size: C.sizeof_struct_bd_stats}
	err := co.do(func(*call) C.int { return C.bd_collector_stats(co.handle, &stats) })
	return ledgerOf(stats.samples), err
}

// Snapshot copies and names the samples of the last while, or all that are kept if that is 0.
func (co *Collector) Snapshot(last time.Duration) (*Profile, error) {
	var from C.uint64_t
	if now := C.now(); last > 0 && C.uint64_t(last) < now {
		from = now - C.uint64_t(last)
	}
	var handle *C.struct_bd_profile
	err := co.do(func(c *call) C.int {
		return C.bd_collector_snapshot_from(co.handle, from, &handle, c.failure)
	})
	if err != nil {
		return nil, err
	}
	return &Profile{handle: handle}, nil
}
