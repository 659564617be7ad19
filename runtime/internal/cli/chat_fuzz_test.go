package cli

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
)

// doneEvent allows any space before the event's name, as package sse does.
var doneEvent = regexp.MustCompile(`event:[\s\v\x{85}\p{Z}]*done`)

// A fixedResponse is a transport that answers every request with this body.
type fixedResponse string

func (body fixedResponse) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(body)))}, nil
}

// FuzzChatEvents checks that a chat succeeds only if its stream has a done event, and that it
// prints no terminal control sequences.
func FuzzChatEvents(f *testing.F) {
	const opening = "event: start\ndata: {\"session_id\":\"s\"}\n\n: keep-alive\n\nevent: text\ndata: {\"text\":\"Hi\\u001b[2J\"}\n\n"
	f.Add(opening)
	f.Add(opening + "event: tool\ndata: {\"tool\":\"memory_get\",\"status\":\"running\"}\n\nevent: done\ndata: {\"text\":\"Hi\"}\n\n")
	f.Add(opening + "event: error\ndata: {\"error\":\"no model\",\"code\":\"no_model\"}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		var printed strings.Builder
		c := client.New("http://localhost", client.Credentials{}, fixedResponse(stream))
		session := &chatCommand{invocation: &invocation{Program: Program{Stdout: &printed, Stderr: &printed}}, client: c}
		if err := session.takeTurn(t.Context(), "Hello"); err == nil && !doneEvent.MatchString(stream) {
			t.Error("a stream with no end passed for a whole answer")
		}
		if strings.ContainsFunc(printed.String(), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("printed %q", &printed)
		}
	})
}
