package db_test

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestWhenAVersionContinuesFromAnother(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		assert.NoError(t, execute(t, database, `INSERT INTO tenants (id, slug, name, created_at) VALUES ('t', 't', 't', 1)`))
		writeAfter := func(number int64) db.Version {
			assert.NoError(t, execute(t, database, `UPDATE tenants SET skills_version = $1`, number))
			assert.NoError(t, database.Write(t.Context(), func(tx *db.Tx) error { return db.SkillsCounter.Advance(t.Context(), tx, "t") }))
			stored, _, err := db.SkillsCounter.Read(t.Context(), database, "t", db.Version{})
			assert.NoError(t, err)
			return stored
		}
		expect := func(what string, copied db.Version, want bool) {
			t.Helper()
			_, continues, err := db.SkillsCounter.Read(t.Context(), database, "t", copied)
			assert.NoError(t, err)
			assert.Equal(t, what, continues, want)
		}
		first, lost := writeAfter(0), writeAfter(1)
		expect("the present version", lost, true)
		expect("the one before", first, true)
		second := writeAfter(1)
		expect("a lost write, at its number", lost, false)
		writeAfter(2)
		expect("a lost write, past its number", lost, false)

		writeAfter(second.Number + db.KeptVersions - 1)
		expect("the oldest that is kept", second, true)
		expect("one older", first, false)
		var oldest int64
		assert.NoError(t, database.GetContext(t.Context(), &oldest, `SELECT MIN(version) FROM version_stamps`))
		assert.Equal(t, "the oldest stamp", oldest, second.Number)
	})
}
