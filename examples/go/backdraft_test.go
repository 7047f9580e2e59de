package backdraft

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func spin(length time.Duration) (sum int) {
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sum += i
		}
	}
	return sum
}

// It needs root.
func TestAProcessProfilesItself(t *testing.T) {
	collector, err := New(Options{
		ChangingTargets: true,
		Resolve: func(_ string, names *Names) Resolution {
			*names = Names{Name: "resolved", Pod: strings.Repeat("x", 1000)}
			return Resolved
		},
	})
	must(t, err)
	defer collector.Close()
	self, labels := Process(os.Getpid()), map[string]string{"team": "db", "tier": "a=b"}
	must(t, collector.Start())
	must(t, collector.SetFrequency(997))
	must(t, collector.SetLabels(self, labels))
	must(t, collector.AddTarget(self))
	spin(200 * time.Millisecond)
	must(t, collector.RemoveTarget(self))
	must(t, collector.Stop())

	all, err := collector.Snapshot(0)
	must(t, err)
	defer all.Close()
	ours, err := all.Filter(Filter{Container: "resolved", Labels: map[string]string{"team": "d*"}})
	must(t, err)
	defer ours.Close()
	folded, err := ours.Export("folded")
	must(t, err)
	if !strings.Contains(string(folded), "TestAProcessProfilesItself;backdraft.spin") {
		t.Errorf("spin is missing from:\n%s", folded)
	}
	tasks, err := ours.Tasks()
	must(t, err)
	if task := tasks[0]; task.PID != os.Getpid() || len(task.Container.Pod) != 255 || !reflect.DeepEqual(task.Labels, labels) {
		t.Errorf("wrong task: %+v", task)
	}
	if ledger, _ := collector.Ledger(); ledger.Taken < 50 || ledger.Taken != ledger.Delivered+ledger.Overwritten+ledger.Dropped {
		t.Errorf("wrong ledger: %+v", ledger)
	}
}

func holds(stack *Stack, name string) bool {
	for _, frame := range stack.Frames {
		if strings.HasSuffix(frame.Name, name) {
			return true
		}
	}
	return false
}

// amounts sums each event's samples: all of them, and those within spin.
func amounts(t *testing.T, profile *Profile) (all, spinning map[string]uint64) {
	all, spinning = map[string]uint64{}, map[string]uint64{}
	must(t, profile.Walk(func(sample *Sample) bool {
		if age := time.Since(sample.Time); age < 0 || age > time.Hour || sample.Task.Labels["team"] != "db" {
			t.Errorf("wrong sample: %+v of %+v", sample, sample.Task)
		}
		all[sample.Event] += sample.Amount
		if holds(sample.Stack, ".spin") && sample.Stack.Cut == "" {
			spinning[sample.Event] += sample.Amount
		}
		return true
	}))
	return all, spinning
}

// It needs root.
func TestEventsAreSeenLiveWalkedAndMerged(t *testing.T) {
	const getppid, calls = "syscalls:sys_enter_getppid", 5
	live := make(chan *Occurrence, 100)
	collector, err := New(Options{Live: func(occurrence *Occurrence) { live <- occurrence }})
	must(t, err)
	defer collector.Close()
	must(t, collector.AddEvent(Event{Name: "cpu-clock", Frequency: 997}))
	must(t, collector.AddEvent(Event{Name: getppid, Live: true}))
	must(t, collector.AddTarget(Process(os.Getpid())))
	must(t, collector.SetLabels(Process(os.Getpid()), map[string]string{"team": "db"}))
	must(t, collector.Start())
	for i := 0; i < calls; i++ {
		os.Getppid()
		got := <-live
		if got.Kind != Sampled || got.Event != getppid || got.PID != os.Getpid() || got.Task.Labels["team"] != "db" ||
			!holds(got.Stack, t.Name()) || time.Since(got.Time).Abs() > time.Hour {
			t.Errorf("wrong occurrence: %+v in %+v", got, got.Stack)
		}
	}
	early, err := collector.Snapshot(0)
	must(t, err)
	defer early.Close()
	spin(200 * time.Millisecond)
	must(t, collector.Stop())
	late, err := collector.Snapshot(0)
	must(t, err)
	defer late.Close()

	before, _ := amounts(t, early)
	after, spinning := amounts(t, late)
	if after[getppid] != calls || time.Duration(spinning["cpu-clock"]) < 50*time.Millisecond {
		t.Errorf("wrong amounts: %v, of which %v in spin", after, spinning)
	}
	merged, err := Merge(time.Second, late, early, late)
	must(t, err)
	defer merged.Close()
	sums, _ := amounts(t, merged)
	for event, amount := range after {
		// Each sample counts once, however many of the snapshots have it.
		if sums[event] != amount {
			t.Errorf("%v, twice, and %v gave %v", after, before, sums)
		}
	}
	// The latest snapshot's ledger includes those of the collector's earlier ones.
	events, err := merged.Events()
	must(t, err)
	if want := (EventInfo{getppid, false, Ledger{Taken: calls, Delivered: calls}}); !events[0].IsTime || events[1] != want {
		t.Errorf("wrong events: %+v", events)
	}
}

func TestARecordingIsRead(t *testing.T) {
	file, err := os.Open(t.TempDir())
	must(t, err)
	defer file.Close()
	if _, err := Read(file); err == nil {
		t.Error("a directory was read")
	}
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	writer.WriteString("app;[truncated];outer;inner 3\n")
	writer.Close()
	profile, err := Read(reader)
	must(t, err)
	var samples []*Sample
	must(t, profile.Walk(func(sample *Sample) bool { samples = append(samples, sample); return true }))
	if got := samples[0]; len(samples) != 1 || got.Weight != 3 || !got.Time.IsZero() || got.Stack.Cut == "" || got.Stack.Frames[0].Name != "inner" {
		t.Errorf("wrong sample: %+v in %+v", got, got.Stack)
	}
	profile.Close()
	if _, err := Merge(0, profile); err != ErrClosed {
		t.Errorf("a closed profile gave %v", err)
	}
}

func TestMessagesAndFailuresReachGo(t *testing.T) {
	var messages []string
	collector, err := New(Options{
		HostRoot: t.TempDir(),
		Log:      func(_ LogLevel, message string) { messages = append(messages, message) },
	})
	must(t, err)
	must(t, collector.AddTarget(Container("no-such-container-*")))
	if err := collector.AddTarget(Process(-1)); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("a wrong pid gave %v", err)
	}
	if err := collector.SetLabels(Machine(), map[string]string{"a": "b,c=d"}); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("a comma in a label gave %v", err)
	}
	collector.Close()
	collector.Close()
	if len(messages) != 1 || !strings.Contains(messages[0], "no container matches") {
		t.Errorf("wrong messages: %q", messages)
	}
	if err := collector.Start(); err != ErrClosed {
		t.Errorf("a closed collector gave %v", err)
	}
	if _, err := New(Options{Frequency: 1 << 30}); !errors.Is(err, syscall.ERANGE) {
		t.Errorf("a wrong rate gave %v", err)
	}
}
