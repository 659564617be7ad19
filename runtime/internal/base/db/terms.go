package db

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// CodeVersionConflict is the code of an edit that expected another version.
const CodeVersionConflict = "version_conflict"

// Terms are the precondition of a write: the version that it means to replace,
// checked in the transaction that writes. Under the zero Terms it is simply made.
type Terms struct {
	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"0" doc:"Refuse with 409 unless it is at this version. 0: unless it is new."`
	ValidateOnly    bool `json:"validate_only,omitzero" doc:"Run every check, and store nothing."`
}

// Apply holds tx to the terms, given the version of the named thing, which is 0
// if it does not exist. The caller has locked that version.
func (t Terms) Apply(tx *Tx, name string, version int64) error {
	if t.ValidateOnly {
		tx.Discard()
	}
	switch {
	case t.ExpectedVersion == nil || int64(*t.ExpectedVersion) == version:
		return nil
	case version == 0:
		return fault.New(fault.KindConflict, CodeVersionConflict, "conflict: %q does not exist, or has been deleted; to create it, expect version 0", name)
	case *t.ExpectedVersion == 0:
		return fault.New(fault.KindConflict, CodeVersionConflict, "conflict: %q already exists; get it, and pass its version as expected_version to replace it", name)
	}
	return fault.New(fault.KindConflict, CodeVersionConflict, "conflict: %q is at version %d, not %d; get it again and look at what changed", name, version, *t.ExpectedVersion)
}

// ApplyAll is Apply for an upload into a collection whose items take their versions
// from one counter, now at latest. replaced has the version of each item that the
// upload would replace, by name. The expected version is the collection's: the
// upload may replace what the caller could see then, and nothing written since.
func (t Terms) ApplyAll(tx *Tx, replaced map[string]int64, latest int64) error {
	if t.ValidateOnly {
		tx.Discard()
	}
	if t.ExpectedVersion == nil {
		return nil
	}
	seen := int64(*t.ExpectedVersion)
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
func (t Terms) Version(before, after int64) int64 {
	if t.ValidateOnly {
		return before
	}
	return after
}
