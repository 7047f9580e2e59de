// Spends CPU time in the shape of stack that its argument names.
package main

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

var shapes = map[string]func(){
	"deep": deep, "clock": clock, "growth": growth, "allocation": allocation,
	"yielding": yielding, "signals": signals, "preemption": preemption, "fault": fault,
}

var (
	sum  uint64
	kept []byte
	stop int32
)

//go:noinline
func burn(rounds int) {
	for i := 0; i < rounds; i++ {
		sum = sum*31 + uint64(i)
	}
}

//go:noinline
func recurse(depth, rounds int) {
	var padding [24]int
	padding[depth%24] = depth
	if depth > 1 {
		recurse(depth-1, rounds)
	} else {
		burn(rounds)
	}
	sum += uint64(padding[rounds%24])
}

func deep() { recurse(400, 1000000) }

func clock() {
	for i := 0; i < 10000; i++ {
		sum += uint64(time.Now().UnixNano())
	}
}

//go:noinline
func grow(done chan bool) {
	recurse(300, 1)
	done <- true
}

func growth() {
	done := make(chan bool)
	for i := 0; i < 20; i++ {
		go grow(done)
		<-done
	}
}

func allocation() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

func yielding() {
	for i := 0; i < 10000; i++ {
		runtime.Gosched()
	}
}

func signals() {
	runtime.LockOSThread()
	for i := 0; i < 1000; i++ {
		syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

//go:noinline
func preempted() {
	for atomic.LoadInt32(&stop) == 0 {
	}
}

func preemption() {
	atomic.StoreInt32(&stop, 0)
	go preempted()
	for i := 0; i < 5; i++ {
		runtime.GC()
	}
	atomic.StoreInt32(&stop, 1)
}

//go:noinline
func rescue() {
	recover()
	burn(1000000)
}

//go:noinline
func load(from *uint64) uint64 { return *from + 1 }

func fault() {
	defer rescue()
	sum += load(nil)
}

func main() {
	var usage syscall.Rusage
	for shape := shapes[os.Args[1]]; usage.Utime.Nano()+usage.Stime.Nano() < 400e6; {
		shape()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
