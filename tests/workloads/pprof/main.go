// Has Go's runtime write each of its profiles into the directory that the argument names.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var (
	sink int
	held [][]byte
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func step(i int) int { return i * i % 7 }

//go:noinline
func spin(length time.Duration) {
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < 100000; i++ {
			sink += step(i)
		}
	}
}

//go:noinline
func hold() {
	for i := 0; i < 100; i++ {
		held = append(held, make([]byte, 64<<10))
	}
}

func create(name string) *os.File {
	file, err := os.Create(filepath.Join(os.Args[1], name))
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetBlockProfileRate(1)
	check(pprof.StartCPUProfile(create("cpu")))
	for tenant, length := range map[string]time.Duration{"shop": 300, "blog, =x": 100} {
		pprof.Do(context.Background(), pprof.Labels("tenant", tenant), func(context.Context) {
			spin(length * time.Millisecond)
		})
	}
	pprof.StopCPUProfile()
	hold()
	<-time.After(10 * time.Millisecond)
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "block", "mutex", "goroutine"} {
		check(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
