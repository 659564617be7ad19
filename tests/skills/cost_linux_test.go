package skills

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestReadingAFileOfControlCharactersIsCheap(t *testing.T) {
	in := harness.Start(t, harness.Options{})
	content := strings.Repeat("\x01", 8<<20)
	upload(t, in.Operator(), files{"a/dump.txt": content}.with("a", "Holds a dump.")).OK()
	session := mcpAs(in.Client(), in.Operator().ReadKey())
	in.WantCheap(t, func() {
		var result struct{ Contents []struct{ Blob []byte } }
		read(session, "skill://a/dump.txt").Result(&result)
		assert.Equal(t, "the file is read back whole", string(result.Contents[0].Blob) == content, true)
	})
}
