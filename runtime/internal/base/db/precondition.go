package db

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// CodeVersionConflict is the fault code for a write that expected another version.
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

// OrNew treats a missing version as "must not exist yet". Tools use it, because a model, unlike a
// program, may not replace what it has not read.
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

// Check fails unless version is the expected one. version is the named object's current version, or
// 0 if it does not exist; the caller must have locked the object. With ValidateOnly, Check also
// marks tx to be rolled back.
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

// CheckAll is Check for an upload into a collection whose items take their versions from one counter,
// currently at latest. replaced maps each item that the upload would replace to its version. The expected
// version is the collection's: the upload may replace only items that were last written at or before it.
func (p Precondition) CheckAll(tx *Tx, replaced map[string]int64, latest int64) error {
	if p.ValidateOnly {
		tx.Discard()
	}
	if p.ExpectedVersion == nil {
		return nil
	}
	seen := int64(*p.ExpectedVersion)
	// An expected version above latest is bogus, so it allows replacing nothing.
	unseen := slices.DeleteFunc(slices.Sorted(maps.Keys(replaced)), func(name string) bool { return replaced[name] <= seen && seen <= latest })
	switch {
	case len(unseen) == 0:
		return nil
	case seen == 0:
		return fault.New(fault.KindConflict, CodeVersionConflict, "nothing was stored, because that would replace %s", text.FirstFew(unseen, 10))
	}
	return fault.New(fault.KindConflict, CodeVersionConflict, "nothing was stored, because that would undo a newer change to %s", text.FirstFew(unseen, 10))
}

// Version returns the version to report after a write: before if it was only validated, else after.
func (p Precondition) Version(before, after int64) int64 {
	if p.ValidateOnly {
		return before
	}
	return after
}
