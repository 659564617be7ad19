package db

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// CodeVersionConflict is the code of an edit that expected another version.
const CodeVersionConflict = "version_conflict"

// A Precondition names the version that a write means to replace. It is checked in
// the transaction that writes. The zero Precondition lets every write through.
//
// Request bodies and tool arguments embed it. The API's description shows the doc
// tags, and a model reads the jsonschema tags.
type Precondition struct {
	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"0" doc:"Refuse with 409 unless it is at this version. 0: unless it is new." jsonschema:"Its version when you last read it. Leave it out only to create something new."`
	ValidateOnly    bool `json:"validate_only,omitzero" doc:"Run every check, and store nothing." jsonschema:"Run every check, and change nothing."`
}

// OrNew reads a missing version as "must not exist yet". Tools use it, because a
// model, unlike a program, may not replace what it has not read.
func (p Precondition) OrNew() Precondition {
	p.ExpectedVersion = cmp.Or(p.ExpectedVersion, new(0))
	return p
}

// PreconditionQuery is a Precondition in a URL's query, for a DELETE, which has no
// body. A query parameter cannot be a pointer, so 0 stands for a missing version.
type PreconditionQuery struct {
	ExpectedVersion int  `query:"expected_version" minimum:"1" doc:"Refuse with 409 unless it is at this version."`
	ValidateOnly    bool `query:"validate_only" doc:"Run every check, and delete nothing."`
}

// Precondition converts q to the form that writes take.
func (q PreconditionQuery) Precondition() Precondition {
	if q.ExpectedVersion == 0 {
		return Precondition{ValidateOnly: q.ValidateOnly}
	}
	return Precondition{ExpectedVersion: &q.ExpectedVersion, ValidateOnly: q.ValidateOnly}
}

// Check fails unless version is the expected one. version is that of the named
// thing, or 0 if it does not exist, and the caller must have locked it. With
// ValidateOnly, Check also marks tx to be rolled back.
func (p Precondition) Check(tx *Tx, name string, version int64) error {
	if p.ValidateOnly {
		tx.Discard()
	}
	switch {
	case p.ExpectedVersion == nil || int64(*p.ExpectedVersion) == version:
		return nil
	case version == 0:
		return fault.New(fault.KindConflict, CodeVersionConflict, "conflict: %q does not exist, or has been deleted; to create it, expect version 0", name)
	case *p.ExpectedVersion == 0:
		return fault.New(fault.KindConflict, CodeVersionConflict, "conflict: %q already exists; get it, and pass its version as expected_version to replace it", name)
	}
	return fault.New(fault.KindConflict, CodeVersionConflict, "conflict: %q is at version %d, not %d; get it again and look at what changed", name, version, *p.ExpectedVersion)
}

// CheckAll is Check for an upload into a collection whose items take their versions
// from one counter, now at latest. replaced has the version of each item that the
// upload would replace, by name. The expected version is the collection's: the
// upload may replace what the caller could see then, and nothing written since.
func (p Precondition) CheckAll(tx *Tx, replaced map[string]int64, latest int64) error {
	if p.ValidateOnly {
		tx.Discard()
	}
	if p.ExpectedVersion == nil {
		return nil
	}
	seen := int64(*p.ExpectedVersion)
	// A version that has not been reached says nothing of what the caller saw.
	unseen := slices.DeleteFunc(slices.Sorted(maps.Keys(replaced)), func(name string) bool { return replaced[name] <= seen && seen <= latest })
	switch {
	case len(unseen) == 0:
		return nil
	case seen == 0:
		return fault.New(fault.KindConflict, CodeVersionConflict, "nothing was stored, because that would replace %s", someOf(unseen))
	}
	return fault.New(fault.KindConflict, CodeVersionConflict, "nothing was stored, because that would undo a newer change to %s", someOf(unseen))
}

func someOf(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Version is the version to report after an edit: one that was only validated has not moved it.
func (p Precondition) Version(before, after int64) int64 {
	if p.ValidateOnly {
		return before
	}
	return after
}
