//go:build cgo

package main

// int twice(int number) { return 2 * number; }
import "C"

var two = C.twice(1)
