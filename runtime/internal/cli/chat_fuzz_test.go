package cli

import (
	"strings"
	"testing"
	"unicode"
)

// FuzzChatEvents wants success only from a stream that says it is done, and nothing printed that could command a terminal.
func FuzzChatEvents(f *testing.F) {
	const opening = "event: start\ndata: {\"session_id\":\"s\"}\n\n: keep-alive\n\nevent: text\ndata: {\"text\":\"Hi\\u001b[2J\"}\n\n"
	f.Add(opening)
	f.Add(opening + "event: tool\ndata: {\"tool\":\"memory_get\",\"status\":\"running\"}\n\nevent: done\ndata: {\"text\":\"Hi\"}\n\n")
	f.Add(opening + "event: error\ndata: {\"error\":\"no model\",\"code\":\"no_model\"}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		var printed strings.Builder
		talk := &chatCommand{invocation: &invocation{Program: Program{Stdout: &printed, Stderr: &printed}}, client: &client{}}
		if err := talk.listen(strings.NewReader(stream)); err == nil && !strings.Contains(stream, "event: done") {
			t.Error("a stream with no end passed for a whole answer")
		}
		if strings.ContainsFunc(printed.String(), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("printed %q", &printed)
		}
	})
}
