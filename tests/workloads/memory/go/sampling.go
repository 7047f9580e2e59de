package main

import "runtime"

// The linker leaves the runtime's sampling on only in a program that can read the samples.
func init() {
	runtime.MemProfileRate = 64 * 1024
	runtime.MemProfile(nil, false)
}
