// Package backdraft samples the stacks of processes, containers or a whole Linux machine, through
// libbackdraft. Collectors and profiles hold memory outside Go's heap, and must be closed. Their
// methods may be called from any goroutine.
package backdraft

// #cgo pkg-config: backdraft
// #include <backdraft.h>
// #include <stdlib.h>
import "C"

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"syscall"
	"unsafe"
)

// ErrClosed is returned by the methods of a collector or a profile that has been closed.
var ErrClosed = errors.New("backdraft: closed")

// Error is a failure of the library. errors.Is matches it with its Errno.
type Error struct {
	Errno   syscall.Errno
	Message string
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Errno }

// Version is that of the library in use.
func Version() string { return C.GoString(C.bd_version()) }

// call holds what one call of the library needs.
type call struct {
	failure *C.struct_bd_error
	texts   []*C.char
}

func newCall() *call { return &call{failure: new(C.struct_bd_error)} }

// text is valid until result. An empty string becomes NULL.
func (c *call) text(s string) *C.char {
	if s == "" {
		return nil
	}
	c.texts = append(c.texts, C.CString(s))
	return c.texts[len(c.texts)-1]
}

func (c *call) result(status C.int) error {
	for _, text := range c.texts {
		C.free(unsafe.Pointer(text))
	}
	if status == 0 {
		return nil
	}
	return &Error{syscall.Errno(-status), C.GoString(&c.failure.message[0])}
}

func joinLabels(labels map[string]string) (string, error) {
	pairs := make([]string, 0, len(labels))
	for key, value := range labels {
		if strings.ContainsAny(key, ",=\x00") || strings.ContainsAny(value, ",\x00") {
			return "", &Error{syscall.EINVAL, fmt.Sprintf("%q=%q cannot be a label", key, value)}
		}
		pairs = append(pairs, key+"="+value)
	}
	sort.Strings(pairs)
	return strings.Join(pairs, ","), nil
}
