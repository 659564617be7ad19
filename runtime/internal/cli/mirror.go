package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
)

// An import stays far below the server's limits, so that it holds up no other
// writer and arrives in time on a slow link.
const (
	batchDocuments = 1000
	batchBytes     = 2 << 20
)

// A mirror makes a part of memory match a folder. It deletes only documents
// that carry its source, and only once it has seen that their files are gone.
// Each write names the version that it replaces, so it undoes nobody's edit.
type mirror struct {
	shelf

	dir       string
	prefix    string // empty, or ending in a slash
	source    string // the folder's own name, if empty
	dryRun    bool
	overwrite bool
	force     bool // sync a commit that does not follow the last
}

// A pass is one run of a mirror.
type pass struct {
	mirror
	syncReport

	client *client.Client
	syncID string
	// formerSource is a label that the same folder may have been synced under.
	// Its documents are the pass's own, and get the present label.
	formerSource string

	stored     map[string]memory.Info
	seen       map[string]bool
	relabelled []string
	batch      memory.Batch
	bytes      int
	// sending is the import under way. The next batch is read meanwhile, and sent only after it.
	sending errgroup.Group
	// answered and refused belong to sending, until that has been awaited.
	answered map[string]bool // the paths of the imports that succeeded
	refused  map[string]memory.Conflict
}

func (m mirror) newPass(c *client.Client, source string) *pass {
	p := &pass{mirror: m, client: c, stored: map[string]memory.Info{}, seen: map[string]bool{}}
	p.answered, p.refused = map[string]bool{}, map[string]memory.Conflict{}
	p.Source, p.DryRun = source, m.dryRun
	return p
}

// run calls step once for each of the scan's files.
func (m mirror) run(ctx context.Context, c *client.Client, scan *folder.Folder, step func()) (syncReport, error) {
	// One folder synced to two places makes two sources, which leave each other alone.
	label := func(name string) string { return strings.TrimSuffix(name+" as "+m.prefix, " as ") }
	p := m.newPass(c, cmp.Or(m.source, label(scan.Source)))
	if m.source == "" {
		p.formerSource = label(scan.LocalSource)
	}
	wanted := p.newSync()
	if scan.InRepository() {
		if id, committed, err := scan.Commit(ctx); err == nil {
			wanted.Commit = memory.Commit{ID: id, Time: db.At(committed)}
		}
		p.CommitUnknown = wanted.Commit.ID == ""
	}
	if wanted.Commit.ID != "" && !m.force {
		last, err := m.checkCommit(ctx, c, scan, wanted)
		if err != nil {
			return syncReport{}, err
		}
		wanted.ExpectedCommit = &last.ID
	}
	notCheckedOut, behind, err := scan.CheckoutGaps(ctx)
	if err != nil {
		return syncReport{}, err
	}
	if len(behind) > 0 && !m.force {
		return syncReport{}, fault.Conflict("nothing was synced, because these submodules lack the commits that their repository names: %s; "+
			"run `git submodule update --recursive`, or sync them as they are with --force", strings.Join(behind, ", "))
	}
	p.LeftOut = slices.Concat(scan.LeftOut, notCheckedOut)
	return p.perform(ctx, wanted, func() error {
		for file := range scan.Texts(memory.MaxDocumentBytes) {
			p.consider(file)
			step()
			if err := p.flushIfFull(ctx); err != nil {
				return err
			}
		}
		// An unmounted disk or a failed checkout looks just like an emptied folder.
		if p.Empty = len(p.seen) == 0; p.Empty {
			return nil
		}
		return p.finish(ctx)
	})
}

// clear deletes every document of the mirror's source, and forgets its commit.
func (m mirror) clear(ctx context.Context, c *client.Client) (syncReport, error) {
	m.force = true
	p := m.newPass(c, m.source)
	return p.perform(ctx, p.newSync(), func() error { return p.finish(ctx) })
}

func (p *pass) newSync() memory.NewSync {
	return memory.NewSync{Source: memory.Source{Source: p.Source, UserID: p.user}, Force: p.force}
}

// perform takes the turn, lists what is stored, and then makes the changes.
// If it fails, the report has those that were made.
func (p *pass) perform(ctx context.Context, wanted memory.NewSync, change func() error) (syncReport, error) {
	err := p.inTurn(ctx, p.client, wanted, func(syncID string) error {
		p.syncID = syncID
		filter := memory.Filter{Prefix: p.prefix}
		if p.user == "" {
			filter.Scope = memory.Shared
		}
		list, err := p.listing(&filter).fetch(ctx, p.client, 0)
		if err != nil {
			return err
		}
		for _, info := range list.Documents {
			p.stored[info.Path] = info
		}
		return cmp.Or(change(), p.sending.Wait())
	})
	p.settle()
	return p.syncReport, err
}

func (p *pass) owns(stored memory.Info) bool {
	return stored.Source != "" && (stored.Source == p.Source || stored.Source == p.formerSource)
}

func (p *pass) consider(file folder.Text) {
	path, err := memory.ParsePath(p.prefix + file.Path)
	if err != nil {
		p.LeftOut = append(p.LeftOut, folder.LeftOut{Path: file.Path, Reason: err.Error()})
		return
	}
	content, leftOut := file.Content, file.LeftOut
	if leftOut == nil && p.seen[path] {
		leftOut = &folder.LeftOut{Path: file.Path, Reason: "another file has this name, with its accents encoded differently"}
	}
	if leftOut != nil {
		p.LeftOut = append(p.LeftOut, *leftOut)
		return
	}
	p.seen[path] = true

	stored, exists := p.stored[path]
	ours := p.owns(stored)
	if !ours && !p.overwrite && stored.Source != "" && !slices.Contains(p.OtherSources, stored.Source) {
		p.OtherSources = append(p.OtherSources, stored.Source)
	}
	switch same := exists && stored.Hash == memory.Hash(content); {
	case !exists:
		p.Added = append(p.Added, path)
	case same && ours && stored.Source != p.Source:
		p.relabelled = append(p.relabelled, path)
	case same && (ours || !p.overwrite):
		p.Unchanged++
		return
	case ours:
		p.Updated = append(p.Updated, path)
	case p.overwrite:
		p.Updated = append(p.Updated, path)
		p.Overwritten = append(p.Overwritten, conflict{Path: path, Source: stored.Source})
	default:
		p.Conflicts = append(p.Conflicts, conflict{Path: path, Source: stored.Source})
		return
	}
	p.batch.Documents = append(p.batch.Documents, memory.NewDocument{
		Name: p.name(path), Content: content, Source: p.Source,
		ExpectedVersion: new(int(stored.Version)), ExpectedSource: &stored.Source,
	})
	p.bytes += len(content)
}

// finish deletes last, so that a pass that fails has removed nothing that it
// was about to store under another name.
func (p *pass) finish(ctx context.Context) error {
	unread := map[string]bool{}
	for _, entry := range p.LeftOut {
		if !entry.Unwanted {
			unread[norm.NFC.String(p.prefix+strings.TrimSuffix(entry.Path, "/"))] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.stored)) {
		stored := p.stored[path]
		if !p.owns(stored) || p.seen[path] || within(unread, path) {
			continue
		}
		p.Deleted = append(p.Deleted, path)
		p.batch.Deletions = append(p.batch.Deletions, memory.Deletion{Name: p.name(path), Source: stored.Source, ExpectedVersion: new(int(stored.Version))})
		if err := p.flushIfFull(ctx); err != nil {
			return err
		}
	}
	return p.flush(ctx)
}

// settle corrects the report for the changes that the server refused, because
// someone else had got to the document since it was listed, or that it never got.
func (p *pass) settle() {
	notMade := func(path string) bool { return !p.dryRun && (!p.answered[path] || p.refused[path].Path != "") }
	for _, paths := range []*[]string{&p.Added, &p.Updated, &p.Deleted, &p.relabelled} {
		*paths = slices.DeleteFunc(*paths, notMade)
	}
	p.Overwritten = slices.DeleteFunc(p.Overwritten, func(c conflict) bool { return notMade(c.Path) })
	p.Unchanged += len(p.relabelled)
	for _, path := range slices.Sorted(maps.Keys(p.refused)) {
		if now := p.refused[path]; now.SameText {
			p.Unchanged++
		} else {
			p.Conflicts = append(p.Conflicts, conflict{Path: path, Source: now.Source, Meanwhile: true})
		}
	}
}

// within reports whether path, or a folder above it, is in the set.
func within(set map[string]bool, path string) bool {
	for i, r := range path {
		if r == '/' && set[path[:i]] {
			return true
		}
	}
	return set[path]
}

func (p *pass) name(path string) memory.Name { return memory.Name{Path: path, UserID: p.user} }

func (p *pass) pending() int { return len(p.batch.Documents) + len(p.batch.Deletions) }

func (p *pass) flushIfFull(ctx context.Context) error {
	if p.pending() < batchDocuments && p.bytes < batchBytes {
		return ctx.Err()
	}
	return p.flush(ctx)
}

func (p *pass) flush(ctx context.Context) error {
	if err := p.sending.Wait(); err != nil {
		return err
	}
	if batch := p.batch; !p.dryRun && p.pending() > 0 {
		batch.SyncID, batch.SkipConflicts = p.syncID, true
		p.sending.Go(func() error {
			imported, err := p.client.ImportDocuments(ctx, p.agent, batch)
			if err != nil {
				return err
			}
			for _, document := range batch.Documents {
				p.answered[document.Path] = true
			}
			for _, deletion := range batch.Deletions {
				p.answered[deletion.Path] = true
			}
			for _, c := range imported.Conflicts {
				p.refused[c.Path] = c
			}
			return nil
		})
	}
	p.batch, p.bytes = memory.Batch{}, 0
	return nil
}
