// Works under pprof labels. Each tenant has a function of its own, so a stack tells its true label.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

var sink uint64

func threadTime() time.Duration {
	const clockThreadCPUTime = 3
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

//go:noinline
func spin(length time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadTime() + length; threadTime() < end; {
		for i := uint64(0); i < 20000; i++ {
			sink += i
		}
	}
}

//go:noinline
func serveLarge() { spin(3 * time.Millisecond) }

//go:noinline
func serveSmall() { spin(time.Millisecond) }

//go:noinline
func serveNobody() { spin(time.Millisecond) }

//go:noinline
func sleepInKernel(length time.Duration) {
	left := syscall.NsecToTimespec(int64(length))
	for syscall.Nanosleep(&left, &left) != nil {
	}
}

func with(work func(), labels ...string) {
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { work() })
}

// Four goroutines serve both tenants in turn, so that each thread sees all labels.
func tenants(rounds int) {
	var group sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := 0; i < rounds; i++ {
				with(serveLarge, "tenant", "large", "route", "/a,b=%2C")
				with(serveSmall, "tenant", "small")
				serveNobody()
				runtime.Gosched()
			}
		}()
	}
	group.Wait()
}

// The counts include those at which a map grows.
func many() {
	for _, count := range []int{1, 8, 9, 14, 27, 32} {
		labels := []string{"count", strconv.Itoa(count)}
		for i := 1; i < count; i++ {
			labels = append(labels, fmt.Sprint("k", i), fmt.Sprint("v", i))
		}
		with(func() { spin(20 * time.Millisecond) }, labels...)
	}
}

// Drops the page that holds a constant, as if the program had never touched it.
func absent() {
	const dontNeed = 4
	value := "a constant that nothing reads"
	page := *(*uintptr)(unsafe.Pointer(&value)) &^ uintptr(os.Getpagesize()-1)
	with(func() {
		syscall.RawSyscall(syscall.SYS_MADVISE, page, uintptr(2*os.Getpagesize()), dontNeed)
		serveLarge()
		spin(400 * time.Millisecond)
	}, string([]byte("kind")), value)
}

func main() {
	// The profiler needs a moment to recognise a new program.
	time.Sleep(300 * time.Millisecond)
	for _, scene := range os.Args[1:] {
		switch scene {
		case "many":
			many()
		case "absent":
			absent()
		case "foreign":
			with(foreign, "tenant", "foreign")
		case "sleep":
			with(func() { sleepInKernel(200 * time.Millisecond) }, "tenant", "sleepy")
		case "block":
			with(func() { fmt.Println("ready"); sleepInKernel(time.Hour) }, "tenant", "stuck")
		default:
			rounds, _ := strconv.Atoi(scene)
			tenants(rounds)
		}
	}
}
