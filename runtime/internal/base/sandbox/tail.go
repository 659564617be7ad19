package sandbox

import (
	"bytes"
	"strings"
	"sync"
	"time"
)

const (
	tailBytes = 3 << 10
	// bytePause throttles a noisy child to a few megabytes a second, so that reading costs little CPU.
	bytePause = 200 * time.Nanosecond
)

// A tail is a writer that keeps only the last tailBytes written.
type tail struct {
	mu        sync.Mutex
	buf       []byte
	truncated bool
}

func (t *tail) Write(p []byte) (int, error) {
	defer time.Sleep(time.Duration(len(p)) * bytePause)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = append(t.buf, p...)
	if extra := len(t.buf) - tailBytes; extra > 0 {
		t.buf, t.truncated = t.buf[:copy(t.buf, t.buf[extra:])], true
	}
	return len(p), nil
}

// String returns the tail as valid UTF-8 without NULs. It drops a first word that was truncated,
// because that could be the end of a secret, which redaction would not recognize.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	buf := t.buf
	if t.truncated {
		buf = bytes.TrimLeftFunc(buf, func(r rune) bool { return r > ' ' })
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(string(buf), "\uFFFD"), "\x00", ""))
}
