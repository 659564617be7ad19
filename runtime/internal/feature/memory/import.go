package memory

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// NewDocument is a document to import.
type NewDocument struct {
	Name

	Content string `json:"content"`
	Source  string `json:"source,omitempty" doc:"A label for where it came from, such as a synced folder."`

	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"0" doc:"A conflict unless it is at this version. 0: unless it is new."`
	// ExpectedSource is needed as well, because a new label takes no new version.
	ExpectedSource *string `json:"expected_source,omitzero" doc:"A conflict unless it has this label. Empty: unless it has none."`
}

// Deletion removes a document only while it carries the given label, so that a
// sync never removes what someone wrote by hand.
type Deletion struct {
	Name

	Source string `json:"source"`

	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"1" doc:"A conflict if it exists at another version, or with another label."`
}

// Batch is the changes of one import.
type Batch struct {
	Documents []NewDocument `json:"documents,omitempty"`
	Deletions []Deletion    `json:"deletions,omitempty"`

	SkipConflicts bool   `json:"skip_conflicts,omitzero" doc:"Apply the rest and list the conflicts, instead of refusing the import with 409."`
	SyncID        string `json:"sync_id,omitempty" maxLength:"64" doc:"Refuse with 409 unless this sync still has its turn, and extend the turn."`
}

// Counts says what a write of several documents did.
type Counts struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Deleted   int `json:"deleted"`
}

// Imported is what an import did.
type Imported struct {
	Counts

	Conflicts []Conflict `json:"conflicts,omitempty" doc:"What skip_conflicts left as it was."`
}

// Conflict is a document that was not as an import expected, as it is now.
type Conflict struct {
	Name

	Source   string `json:"source,omitempty"`
	SameText bool   `json:"same_text,omitzero" doc:"It already has the text that the import brought."`
}

// Import applies all of a batch or none of it. A deletion of a document that is
// absent, or has another label, is passed over.
func (s *Service) Import(ctx context.Context, p access.Principal, agent access.Agent, batch Batch) (Imported, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Imported{}, err
	}
	c, err := batch.parse(p)
	if err != nil {
		return Imported{}, err
	}
	var conflicts []Conflict
	c.prepare = func(tx *db.Tx, stored map[Name]Info, _ int64) (err error) {
		if batch.SyncID != "" {
			if err := extendSync(ctx, tx, agent.ID, batch.SyncID); err != nil {
				return err
			}
		}
		conflicts, err = batch.checkExpectations(tx, &c, stored)
		return err
	}
	err = s.commit(ctx, p, agent, &c, "memory.import", func() string {
		return fmt.Sprintf("%d created, %d updated, %d deleted", c.Created, c.Updated, c.Deleted)
	})
	if err != nil {
		return Imported{}, err
	}
	return Imported{Counts: c.Counts, Conflicts: conflicts}, nil
}

// checkExpectations refuses the first conflict, or else takes them all out of c,
// which holds the batch's items in the same order.
func (b Batch) checkExpectations(tx *db.Tx, c *change, stored map[Name]Info) (conflicts []Conflict, refusal error) {
	holds := func(name Name, hash string, version *int, source *string) bool {
		now := stored[name]
		err := db.Precondition{ExpectedVersion: version}.Check(tx, name.Path, now.Version)
		if err == nil && source != nil && *source != now.Source {
			err = fault.New(fault.KindConflict, db.CodeVersionConflict, "conflict: %q has the source %q, not %.200q", name.Path, now.Source, *source)
		}
		if err != nil {
			conflicts, refusal = append(conflicts, Conflict{name, now.Source, now.Hash == hash}), cmp.Or(refusal, err)
		}
		return err == nil
	}
	puts, deletions := c.puts[:0], c.deletions[:0]
	for i, document := range c.puts {
		if typed := b.Documents[i]; holds(document.Name, document.Hash, typed.ExpectedVersion, typed.ExpectedSource) {
			puts = append(puts, document)
		}
	}
	for _, deletion := range c.deletions {
		_, exists := stored[deletion.Name]
		if !exists || deletion.ExpectedVersion == nil || holds(deletion.Name, "", deletion.ExpectedVersion, &deletion.Source) {
			deletions = append(deletions, deletion)
		}
	}
	if c.puts, c.deletions = puts, deletions; b.SkipConflicts {
		return conflicts, nil
	}
	return nil, refusal
}

func (b Batch) parse(p access.Principal) (change, error) {
	count := len(b.Documents) + len(b.Deletions)
	if count > MaxImportDocuments {
		return change{}, fault.TooLarge("the import has %d documents, and the limit is %d; send several", count, MaxImportDocuments)
	}
	if err := checkSyncID(b.SyncID); err != nil {
		return change{}, err
	}
	named := make(map[Name]bool, count)
	once := func(name Name) error {
		if named[name] {
			return fault.Invalid("%q is in the import twice", name.Path)
		}
		named[name] = true
		return nil
	}

	c, size := change{puts: make([]Document, 0, len(b.Documents))}, int64(0)
	for i, typed := range b.Documents {
		document, err := typed.parse(p)
		if err = cmp.Or(err, once(document.Name)); err != nil {
			return change{}, fault.Prefix(fmt.Sprintf("documents[%d]", i), err)
		}
		if size += document.Size; size > MaxImportBytes {
			return change{}, fault.TooLarge("the import holds more than %d MiB of text; send several", MaxImportBytes>>20)
		}
		c.puts = append(c.puts, document)
	}
	for i, typed := range b.Deletions {
		deletion, err := typed.parse(p)
		if err = cmp.Or(err, once(deletion.Name)); err != nil {
			return change{}, fault.Prefix(fmt.Sprintf("deletions[%d]", i), err)
		}
		c.deletions = append(c.deletions, deletion)
	}
	return c, nil
}

func (d Deletion) parse(p access.Principal) (Deletion, error) {
	if d.Source == "" {
		return Deletion{}, fault.Invalid("a deletion needs the source that its document was imported with")
	}
	var err error
	d.Name, err = d.Name.parse(p)
	return d, cmp.Or(err, checkSource(d.Source))
}
