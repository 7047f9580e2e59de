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
