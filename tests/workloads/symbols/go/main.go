// shop spins below a generic method and an inlined function. It imports nothing, to build quickly.
package main

type cart[T any] struct{ items []T }

//go:noinline
func count(turns int) int {
	sum := 0
	for turn := 0; turn < turns; turn++ {
		sum ^= turn*sum + 1
	}
	return sum
}

func ring(turns int) int {
	return count(turns) + 1
}

//go:noinline
func (c *cart[T]) total(turns int) int {
	return ring(turns) * len(c.items)
}

func main() {
	println((&cart[string]{[]string{"tea"}}).total(300_000_000))
}
