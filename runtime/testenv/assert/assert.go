// Package assert holds the assertions that tests share. NoError and Must stop the test. The others
// report a failure and let the test continue.
package assert

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// NoError stops the test if there is an error.
func NoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Must returns a call's value, and panics on its error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ErrorOf returns a call's error without its value.
func ErrorOf[T any](_ T, err error) error { return err }

// Equal compares with ==.
func Equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// DeepEqual compares with reflect.DeepEqual.
func DeepEqual[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Prints compares fmt.Sprint(got) with want.
func Prints(tb testing.TB, what string, got any, want string) {
	tb.Helper()
	Equal(tb, what, fmt.Sprint(got), want)
}

// Contains fails the test unless text contains every part.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// ContainsFold is Contains without regard to letter case.
func ContainsFold(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		Contains(tb, strings.ToLower(text), strings.ToLower(part))
	}
}

// Lacks fails the test if text contains any of the parts.
func Lacks(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			tb.Errorf("%q appears in:\n%.4000s", part, text)
		}
	}
}
