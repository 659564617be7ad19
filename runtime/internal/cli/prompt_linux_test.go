package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// A terminal is a pseudo-terminal: what is typed on its keyboard is read from its device.
type terminal struct{ keyboard, device *os.File }

func newTerminal(t *testing.T) terminal {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	assert.NoError(t, err)
	assert.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	assert.NoError(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	assert.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() }) // ends an abandoned read, which may still be using the device
	return terminal{keyboard, device}
}

func (term terminal) awaitEcho(t *testing.T, on bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		settings, err := unix.IoctlGetTermios(int(term.device.Fd()), unix.TCGETS)
		assert.NoError(t, err)
		if (settings.Lflag&unix.ECHO != 0) == on {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the terminal's echo is not %s", onOff(on))
		}
	}
}

func TestPromptsEndAtAnAnswerOrAnInterrupt(t *testing.T) {
	isolate(t)
	instance := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"tools": [{"name": "send", "held": true}]}`)
	}))
	defer instance.Close()

	const approve, addKey = "mcp approve mail", "providers add openai --api-key -"
	for _, c := range []struct {
		name, command, prompt string
		raw                   string // what the user types; "" stands for Ctrl-C
		code                  int
	}{
		{"yes", approve, "Approve?", " Yes\n", 0},
		{"no", approve, "Approve?", "\n", exitBadInput},
		{"an interrupted question", approve, "Approve?", "", exitInterrupted},
		{"a secret", addKey, "Enter the API key", "sk-1\n", 0},
		{"an interrupted secret", addKey, "Enter the API key", "", exitInterrupted},
	} {
		t.Run(c.name, func(t *testing.T) {
			term, output, code := newTerminal(t), &transcript{}, make(chan int, 1)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			args := append(strings.Fields(c.command), "--server", instance.URL, "--token", "any")
			go func() { code <- Program{Stdin: term.device, Stdout: output, Stderr: output}.Run(ctx, args) }()
			output.await(t, c.prompt)
			term.awaitEcho(t, c.command != addKey)

			if c.raw == "" {
				interrupt()
			}
			fmt.Fprint(term.keyboard, c.raw)
			select {
			case got := <-code:
				if got != c.code {
					t.Errorf("exited with %d, want %d:\n%s", got, c.code, output)
				}
			case <-time.After(10 * time.Second):
				t.Fatalf("it still waits:\n%s", output)
			}
			term.awaitEcho(t, true)
		})
	}
}
