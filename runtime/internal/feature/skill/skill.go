// Package skill keeps a workspace's skills: folders in the Agent Skills format,
// each with a SKILL.md. An upload is checked whole before any of it is stored,
// and a stored path can only name a file inside its skill.
//
// Searches answer from memory, and never from a copy that is behind the version
// read when the request arrived: every replica sees every acknowledged write.
package skill

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// MainFile holds a skill's front matter and instructions.
const MainFile = "SKILL.md"

// The limits. Sizes are of unpacked files.
const (
	MaxMainFileBytes = 256 << 10
	MaxFileBytes     = 8 << 20
	MaxPathBytes     = 512
	MaxQueryLength   = 4000

	// An upload is one transaction, and SQLite runs one at a time for all
	// tenants. A single skill may take all of it.
	MaxUploadBytes  = 16 << 20
	MaxUploadFiles  = 5000
	MaxUploadSkills = 1000
	// MaxArchiveBytes adds room for the headers of a ZIP that does not compress.
	MaxArchiveBytes = MaxUploadBytes + 8<<20
	// maxArchiveEntries adds room for folders, and for what Finder puts beside each file.
	maxArchiveEntries = 4 * MaxUploadFiles
	// maxEntryPathBytes adds room for the folders above a skill.
	maxEntryPathBytes = 2 * MaxPathBytes

	MaxTenantBytes = 256 << 20
)

// fileOverhead is what a file counts for beyond its content, so that the quota
// also bounds a great many small ones.
const fileOverhead = 1024

// Service is the skills of every tenant.
type Service struct {
	db       *db.DB
	quota    int64
	catalogs *cache.Copies[string, *catalog] // by tenant
}

// New returns the service, with a budget in bytes for the search indexes of all
// tenants. It loads nothing until it is asked.
func New(database *db.DB, indexBudget int64) *Service {
	s := &Service{db: database, quota: MaxTenantBytes}
	s.catalogs = cache.New(indexBudget, s.refreshCatalog)
	return s
}

// Skill is a checked skill with all its files, in order of their paths.
type Skill struct {
	Name        string
	Description string
	Files       []File

	hash string
}

// File is a file of a skill.
type File struct {
	Path       string `json:"path" db:"path" doc:"From the skill's folder, with forward slashes."`
	Size       int64  `json:"size" db:"size"`
	Executable bool   `json:"executable,omitzero" db:"executable"`
	Content    []byte `json:"-" db:"content"`
}

// Size is the bytes in all the skill's files.
func (s Skill) Size() (size int64) {
	for _, file := range s.Files {
		size += file.Size
	}
	return size
}

func hashOf(files []File) string {
	sum := sha256.New()
	for _, file := range files {
		fmt.Fprintln(sum, file.Path, file.Executable, file.Size)
		sum.Write(file.Content)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
