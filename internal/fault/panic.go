package fault

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a recovered panic. It wraps nothing, so that a panic counts as
// a failure whatever value it carried.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", e.Value, e.Stack) }

// Catch calls fn and turns a panic into a *PanicError. It does not stop
// runtime.Goexit: a caller that must outlive one needs a defer of its own.
func Catch(fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &PanicError{Value: r, Stack: debug.Stack()}
		}
	}()
	return fn()
}
