// Allocates 200 MiB in keep and 600 MiB in churn, and collects the garbage.
package main

import "runtime"

var kept [204800]*[1024]byte
var last *[1024]byte

//go:noinline
func keep(i int) { kept[i] = new([1024]byte) }

//go:noinline
func churn() { last = new([1024]byte) }

func main() {
	for i := range kept {
		keep(i)
		churn()
		churn()
		churn()
	}
	runtime.GC()
}
