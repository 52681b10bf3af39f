// Package niltest checks that a type's methods accept a nil receiver.
package niltest

import (
	"context"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Methods calls every exported method of *T on nil, with a live context and
// otherwise zero arguments. It also runs each iterator and each plain func()
// that a method returns. A panic fails the test.
func Methods[T any](t *testing.T) {
	t.Helper()
	receiver := reflect.ValueOf((*T)(nil))
	require.Positive(t, receiver.NumMethod(), "%s has no methods", receiver.Type())
	for i := range receiver.NumMethod() {
		assert.NotPanics(t, func() {
			for _, result := range call(t.Context(), receiver.Method(i)) {
				if result.Kind() == reflect.Func {
					call(t.Context(), result)
				}
			}
		}, "%s.%s on nil", receiver.Type(), receiver.Type().Method(i).Name)
	}
}

func call(ctx context.Context, fn reflect.Value) []reflect.Value {
	args := make([]reflect.Value, fn.Type().NumIn())
	for i := range args {
		if param := fn.Type().In(i); param == reflect.TypeFor[context.Context]() {
			args[i] = reflect.ValueOf(ctx)
		} else {
			args[i] = reflect.Zero(param)
		}
	}
	if fn.Type().IsVariadic() {
		return fn.CallSlice(args)
	}
	return fn.Call(args)
}
