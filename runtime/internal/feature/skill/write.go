package skill

import (
	"context"
	"fmt"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

const (
	fileColumns = "tenant_id, skill, path, size, executable, content"
	// Larger files are inserted one by one, since PostgreSQL's bulk path holds a file several times over.
	maxBulkFileBytes = 1 << 20
)

// Uploaded names the skills of an upload by what became of them.
type Uploaded struct {
	Created   []string         `json:"created"`
	Updated   []string         `json:"updated"`
	Unchanged []string         `json:"unchanged"`
	LeftOut   []folder.LeftOut `json:"left_out" doc:"Files that were not stored. A folder's path ends in a slash."`
	Version   int64            `json:"version" doc:"The version of the workspace's skills. After validate_only, pass it as expected_version."`
}

// Import stores all the skills in a ZIP, or none. Each takes the place of any
// that has its name. The expected version is that of the workspace's skills, as
// in db.Precondition.ApplyAll. After a conflict, the result says what would have happened.
func (s *Service) Import(ctx context.Context, p access.Principal, archive []byte, precondition db.Precondition) (Uploaded, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Uploaded{}, err
	}
	skills, leftOut, err := unpack(ctx, archive)
	if err != nil {
		return Uploaded{}, err
	}
	result := Uploaded{LeftOut: leftOut}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := beginWrite(ctx, tx, p)
		if err != nil {
			return err
		}
		result.Version = w.version - 1
		changed, replaced, err := w.compare(ctx, skills, &result)
		if err != nil {
			return err
		}
		if err := precondition.CheckAll(tx, replaced, result.Version); err != nil || len(changed) == 0 {
			return err
		}
		if err := w.replace(ctx, changed, s.quota); err != nil {
			return err
		}
		result.Version = precondition.Version(result.Version, w.version)
		return w.finish(ctx, "skill.upload", namesOf(changed))
	})
	return result, err
}

// Delete removes a skill and its files.
func (s *Service) Delete(ctx context.Context, p access.Principal, name string, precondition db.Precondition) error {
	if err := p.Require(access.OperatorWrite); err != nil {
		return err
	}
	names := []string{storedName(name)}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := beginWrite(ctx, tx, p)
		if err != nil {
			return err
		}
		version, err := w.versionOf(ctx, names[0])
		if err != nil {
			return err
		}
		if version == 0 {
			return noSkill(name)
		}
		if err := precondition.Check(tx, name, version); err != nil {
			return err
		}
		if err := w.remove(ctx, names); err != nil {
			return err
		}
		return w.finish(ctx, "skill.delete", names)
	})
}

// A write holds its tenant's row to the end of the transaction, so versions
// commit in order.
type write struct {
	tx      *db.Tx
	by      access.Principal
	version int64 // the one that it takes, if it finishes
}

func beginWrite(ctx context.Context, tx *db.Tx, p access.Principal) (write, error) {
	w := write{tx: tx, by: p}
	err := tx.GetContext(ctx, &w.version, `UPDATE tenants SET skills_version = skills_version WHERE id = $1 RETURNING skills_version + 1`, p.TenantID)
	return w, db.OrNotFound(err, "workspace not found")
}

// versionOf returns a skill's version, or 0 if there is no such skill.
func (w write) versionOf(ctx context.Context, name string) (version int64, err error) {
	err = w.tx.GetContext(ctx, &version, `SELECT COALESCE(MAX(version), 0) FROM skills WHERE tenant_id = $1 AND name = $2`, w.by.TenantID, name)
	return version, err
}

// compare files each skill's name in the result. It returns the skills that differ
// from what is stored, and the versions of those that they would replace.
func (w write) compare(ctx context.Context, skills []Skill, result *Uploaded) (changed []Skill, replaced map[string]int64, err error) {
	var rows []Info
	among, args := db.In(w.by.TenantID, namesOf(skills))
	if err := w.tx.SelectContext(ctx, &rows, `SELECT name, hash, version FROM skills WHERE tenant_id = $1 AND name `+among, args...); err != nil {
		return nil, nil, err
	}
	stored := make(map[string]Info, len(rows))
	for _, row := range rows {
		stored[row.Name] = row
	}
	replaced = map[string]int64{}
	for _, skill := range skills {
		switch old := stored[skill.Name]; old.Hash {
		case skill.hash:
			result.Unchanged = append(result.Unchanged, skill.Name)
		case "":
			result.Created, changed = append(result.Created, skill.Name), append(changed, skill)
		default:
			result.Updated, changed = append(result.Updated, skill.Name), append(changed, skill)
			replaced[skill.Name] = old.Version
		}
	}
	return changed, replaced, nil
}

// replace stores skills within the quota. A tenant over its quota may still shrink.
func (w write) replace(ctx context.Context, skills []Skill, quota int64) error {
	before, err := w.usage(ctx)
	if err != nil {
		return err
	}
	if err := w.remove(ctx, namesOf(skills)); err != nil {
		return err
	}
	now := db.Now()
	err = w.tx.InsertMany(ctx, "skills", "tenant_id, "+infoColumns, len(skills), func(i int) []any {
		skill := skills[i]
		return []any{w.by.TenantID, w.version, skill.Name, skill.Description, len(skill.Files), skill.Size(), skill.hash, now}
	})
	if err != nil {
		return err
	}
	after, err := w.usage(ctx)
	if err != nil {
		return err
	}
	if after > quota && after > before {
		return fault.New(fault.KindTooLarge, "quota_exceeded",
			"this would take the workspace's skills to %d bytes, and their quota is %d; delete skills or make them smaller", after, quota)
	}
	var files [][]any
	for _, skill := range skills {
		for _, file := range skill.Files {
			row := []any{w.by.TenantID, skill.Name, file.Path, file.Size, file.Executable, file.Content}
			if file.Size <= maxBulkFileBytes {
				files = append(files, row)
			} else if _, err := w.tx.ExecContext(ctx, `INSERT INTO skill_files (`+fileColumns+`) VALUES ($1, $2, $3, $4, $5, $6)`, row...); err != nil {
				return err
			}
		}
	}
	return w.tx.InsertMany(ctx, "skill_files", fileColumns, len(files), func(i int) []any { return files[i] })
}

func (w write) usage(ctx context.Context) (used int64, err error) {
	err = w.tx.GetContext(ctx, &used, `SELECT COALESCE(SUM(size + file_count * $2), 0) FROM skills WHERE tenant_id = $1`, w.by.TenantID, fileOverhead)
	return used, err
}

func (w write) remove(ctx context.Context, names []string) error {
	among, args := db.In(w.by.TenantID, names)
	if _, err := w.tx.ExecContext(ctx, `DELETE FROM skill_files WHERE tenant_id = $1 AND skill `+among, args...); err != nil {
		return err
	}
	_, err := w.tx.ExecContext(ctx, `DELETE FROM skills WHERE tenant_id = $1 AND name `+among, args...)
	return err
}

// finish takes the version, and records who changed what.
func (w write) finish(ctx context.Context, action string, names []string) error {
	if err := db.SkillsCounter.Advance(ctx, w.tx, w.by.TenantID); err != nil {
		return err
	}
	target := strings.Join(names, ", ")
	if len(names) > 1 {
		target = fmt.Sprintf("%d skills: %s", len(names), target) // a long list is cut
	}
	return audit.Record(ctx, w.tx, w.by, action, target)
}

func namesOf(skills []Skill) []string {
	names := make([]string, len(skills))
	for i, skill := range skills {
		names[i] = skill.Name
	}
	return names
}
