package skill

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// checkUnpacking checks that any input either fails with an error meant for the caller, or yields
// storable skills whose paths stay inside the skill and whose files survive an export.
func checkUnpacking(t *testing.T, archive []byte) {
	skills, _, err := unpack(t.Context(), archive)
	if err != nil {
		if _, told := errors.AsType[*fault.Error](err); !told {
			t.Fatalf("an error that is not for the caller: %v", err)
		}
		return
	}
	for _, skill := range skills {
		assert.NoError(t, text.Check("the description", skill.Description))
		if !slices.ContainsFunc(skill.Files, func(f File) bool { return f.Path == MainFile }) {
			t.Fatalf("%q has no main file", skill.Name)
		}
		for _, file := range skill.Files {
			name, path, err := parseURI(fileURI(skill.Name, file.Path))
			if !fs.ValidPath(skill.Name+"/"+file.Path) || err != nil || name != skill.Name || path != file.Path {
				t.Fatalf("%q in %q is read back as %q in %q (%v)", file.Path, skill.Name, path, name, err)
			}
		}
		exported, err := pack(skill)
		assert.NoError(t, err)
		assert.Equal(t, "hash after an export", only(t, exported).hash, skill.hash)
	}
}

func FuzzArchive(f *testing.F) {
	for _, archive := range savedForms() {
		f.Add(archive)
	}
	f.Fuzz(checkUnpacking)
}

// FuzzSkill fuzzes a skill's contents, which FuzzArchive rarely reaches because of ZIP checksums.
func FuzzSkill(f *testing.F) {
	f.Add(cleanSkill()["menu/SKILL.md"], "50% off? #1.md")
	f.Add(document("a", "&x [*x]", ""), `dir\file`)
	f.Add(document("a", ">\n  folded\nmetadata: {a: b}", ""), "e\u0301/./x")
	f.Fuzz(func(t *testing.T, main, path string) {
		if len(path) > 0 && len(path) < 2000 && path[len(path)-1] != '/' {
			checkUnpacking(t, zipOf(plain("a/"+MainFile, main), plain("a/"+path, "text")))
		}
	})
}
