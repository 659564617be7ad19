package config

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func FuzzFile(f *testing.F) {
	f.Add(`{"tools": {"mcp": {"public": {"enabled": true, "max_streams": 3, "allowed_origins": ["https://a.example", null]}}}} // end`)
	f.Add(`{"tools.mcp.public.max_body_bytes": -1e3, "gateway": {"token": "x", "port": [[80]]}}`)
	f.Add(`{"` + serversKey + `": {"wiki": {"url": "https://a.example", "headers": {"X": "${UNSET_IN_TESTS}"}, "timeout_sec": 5,}, "b": null}}`)
	f.Add(`[]`)
	path := filepath.Join(f.TempDir(), "config.json")
	f.Fuzz(func(t *testing.T, content string) {
		load := func(content string) (Config, bool) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			c := Default()
			var found problems
			c.applyFile(path, &found)
			return c, found.err() == nil
		}
		c, ok := load(content)
		if !ok {
			return
		}
		// Text cannot be put in front of a file that has a byte order mark or is in another encoding.
		if content[0] != '{' {
			return
		}
		if commented, ok := load("\uFEFF/* ours */\r\n" + content + "\r\n// the end"); !ok || !reflect.DeepEqual(c, commented) {
			t.Fatal("comments and a byte order mark change the settings")
		}
	})
}
