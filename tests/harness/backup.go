package harness

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"testing"

	"filippo.io/age"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// ReadBackup returns the rows of each table in a backup. It follows the file format in the manual
// and uses none of the runtime's code.
func ReadBackup(tb testing.TB, path, passphrase string) map[string][]map[string]any {
	tb.Helper()
	file, err := os.Open(path)
	assert.NoError(tb, err)
	defer file.Close()
	identity, err := age.NewScryptIdentity(passphrase)
	assert.NoError(tb, err)
	plain, err := age.Decrypt(file, identity)
	assert.NoError(tb, err)
	unpacked, err := gzip.NewReader(plain)
	assert.NoError(tb, err)

	tables := map[string][]map[string]any{}
	var section struct {
		Table   string
		Columns []string
	}
	for lines := json.NewDecoder(unpacked); ; {
		var line json.RawMessage
		if err = lines.Decode(&line); errors.Is(err, io.EOF) {
			return tables
		}
		assert.NoError(tb, err)
		var values []any
		if json.Unmarshal(line, &values) != nil {
			assert.NoError(tb, json.Unmarshal(line, &section))
			continue
		}
		row := map[string]any{}
		for i, name := range section.Columns {
			row[name] = values[i]
		}
		tables[section.Table] = append(tables[section.Table], row)
	}
}
