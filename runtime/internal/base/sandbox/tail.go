package sandbox

import (
	"bytes"
	"strings"
	"sync"
	"time"
)

const (
	tailBytes = 3 << 10
	// bytePause slows a flood to a few megabytes a second, so that it costs little.
	bytePause = 200 * time.Nanosecond
)

// A tail is a writer that keeps only the end of what it is given.
type tail struct {
	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	defer time.Sleep(time.Duration(len(p)) * bytePause)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - tailBytes; extra > 0 {
		t.kept, t.cut = t.kept[:copy(t.kept, t.kept[extra:])], true
	}
	return len(p), nil
}

// String returns text that is fit to store. It leaves out a word that was cut,
// which could be the end of a secret that nobody would recognise and mask.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.kept
	if t.cut {
		kept = bytes.TrimLeftFunc(kept, func(r rune) bool { return r > ' ' })
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(string(kept), "\uFFFD"), "\x00", ""))
}
