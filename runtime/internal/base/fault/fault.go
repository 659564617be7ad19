// Package fault separates errors that a caller may see from errors that are only logged. The
// message of an *Error is written for the caller. No other error is ever shown.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Kind is the class of a failure. Each protocol maps it to its own status in one place.
type Kind uint8

// The kinds of failure.
const (
	KindInternal Kind = iota
	KindInvalid
	KindUnauthenticated
	KindForbidden
	KindNotFound
	KindConflict
	KindTooLarge
	KindTooSlow
	KindUnavailable
	KindRateLimited
	KindUnsupported // an unsupported media type
)

// Error is a failure whose message is safe to show to the caller.
type Error struct {
	Kind    Kind
	Code    string // snake_case, for programs
	Message string // a sentence, for people and models
	// RetryAfter is how long the caller should wait, if that is known.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// New returns an error with a custom code.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithMessage returns a copy of e that differs only in its message.
func (e *Error) WithMessage(format string, args ...any) *Error {
	clone := *e
	clone.Message = fmt.Sprintf(format, args...)
	return &clone
}

// Prefix changes a fault's message to "subject: message". It returns any other error, or nil, unchanged.
func Prefix(subject string, err error) error {
	if f, ok := errors.AsType[*Error](err); ok {
		return f.WithMessage("%s: %s", subject, f.Message)
	}
	return err
}

// Invalid reports input that can never succeed.
func Invalid(format string, args ...any) error {
	return New(KindInvalid, "invalid_input", format, args...)
}

// Forbidden reports something that this caller may not do.
func Forbidden(format string, args ...any) error {
	return New(KindForbidden, "forbidden", format, args...)
}

// NotFound reports something that is absent, or that belongs to someone else.
func NotFound(format string, args ...any) error {
	return New(KindNotFound, "not_found", format, args...)
}

// Conflict reports a change that the current state does not allow.
func Conflict(format string, args ...any) error {
	return New(KindConflict, "conflict", format, args...)
}

// TooLarge reports input that exceeds a limit.
func TooLarge(format string, args ...any) error {
	return New(KindTooLarge, "too_large", format, args...)
}

// RateLimited reports a request that may succeed after a wait.
func RateLimited(code string, wait time.Duration, format string, args ...any) error {
	limited := New(KindRateLimited, code, format, args...)
	limited.RetryAfter = wait
	return limited
}

// Is reports whether err is an *Error of the given kind.
func Is(err error, kind Kind) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Kind == kind
}
