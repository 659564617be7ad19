package secret

import (
	"errors"
	"strings"
	"testing"
)

func TestASealedValueOpensWithItsKeyAndContext(t *testing.T) {
	for _, plain := range []string{"", "hunter2-hunter2", "\x00\xff binary"} {
		sealed := NewBox("key").Seal([]byte(plain), "table/1")
		if opened, err := NewBox("key").Open(sealed, "table/1"); err != nil || string(opened) != plain {
			t.Errorf("%q came back as %q, %v", plain, opened, err)
		}
		if !strings.HasPrefix(sealed, Prefix) || sealed == NewBox("key").Seal([]byte(plain), "table/1") {
			t.Errorf("%q lacks the prefix, or is the same each time", sealed)
		}
	}
}

func TestNothingElseOpens(t *testing.T) {
	box := NewBox("key")
	sealed := box.Seal([]byte("plain"), "table/1")
	refused := func(name string, box *Box, sealed, context string) {
		t.Helper()
		if plain, err := box.Open(sealed, context); !errors.Is(err, ErrUnreadable) {
			t.Errorf("%s: %q, %v", name, plain, err)
		}
	}
	refused("another key", NewBox("other"), sealed, "table/1")
	refused("another row", box, sealed, "table/2")
	refused("no prefix", box, strings.TrimPrefix(sealed, Prefix), "table/1")
	for i := range sealed {
		refused("cut short", box, sealed[:i], "table/1")
		changed := []byte(sealed)
		changed[i] ^= 1
		refused("one bit changed", box, string(changed), "table/1")
	}
}
