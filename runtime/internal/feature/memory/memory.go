// Package memory keeps each agent's documents, and searches them. A document
// is shared with the workspace, or personal to one user, whose copy of a path
// wins. A personal document is for that user and the operator alone, and has no
// effect on anyone else's results.
//
// The tools answer from memory, and never from a copy that is behind the
// version read when the request arrived: every replica sees every acknowledged
// write.
package memory

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Fixed limits. Sizes are of text as it is stored.
const (
	MaxDocumentBytes = 4 << 20
	// An import is one transaction, and SQLite runs one at a time for all tenants.
	MaxImportBytes     = 16 << 20
	MaxImportDocuments = 5000 // deletions included
	MaxPathBytes       = 1024
	MaxPathDepth       = 32
	MaxSourceLength    = 1024
	MaxQueryLength     = 4000
)

// Defaults for Limits.
const (
	DefaultTenantBytes = 512 << 20
	DefaultCacheBytes  = 2 << 30
)

// documentOverhead is what a document counts for beyond its text and path, so
// that the quota also bounds a great many empty ones.
const documentOverhead = 256

// Limits are the limits that an operator sets. Zero means the default.
type Limits struct {
	// TenantBytes is the quota for all of a tenant's documents.
	TenantBytes int64
	// CacheBytes is the budget for the in-memory copies of all tenants. At
	// four times TenantBytes, the largest agent fits with room for others.
	CacheBytes int64
}

// Scope says whose a document is.
type Scope string

// The scopes.
const (
	Shared   Scope = "shared"
	Personal Scope = "personal"
)

// Service is the memory of every agent.
type Service struct {
	db    *db.DB
	quota int64

	// Texts and indexes are kept apart, so that a read never waits for an
	// index, and an agent that is never searched has none.
	libraries *cache.Copies[agentID, *library]
	catalogs  *cache.Copies[agentID, *catalog]
}

// agentID names an agent together with the tenant that the caller belongs to,
// so that another tenant's agent looks missing.
type agentID struct{ tenant, agent string }

// New returns the service. It loads nothing until it is asked.
func New(database *db.DB, limits Limits) *Service {
	s := &Service{db: database, quota: cmp.Or(limits.TenantBytes, DefaultTenantBytes)}
	budget := cmp.Or(limits.CacheBytes, DefaultCacheBytes)
	s.libraries = cache.New(budget/3, s.refreshLibrary)
	s.catalogs = cache.New(budget-budget/3, s.refreshCatalog)
	return s
}

// Name identifies a document of an agent.
type Name struct {
	Path   string `json:"path" db:"path" doc:"Segments joined by /, as in ops/deploy.md."`
	UserID string `json:"user_id,omitempty" db:"user_id" minLength:"1" doc:"Whose personal document it is. Left out, it is shared."`
}

// key is the document's primary key. A line feed sorts before anything that a
// name may hold, so keys sort by agent, then user, then path.
func (n Name) key(agent string) string { return agent + "\n" + n.UserID + "\n" + n.Path }

func (n Name) scope() Scope {
	if n.UserID == "" {
		return Shared
	}
	return Personal
}

// beyond sorts after every key or path that starts with prefix.
func beyond(prefix string) string { return prefix + string(unicode.MaxRune) }

// parse gives the name its one spelling, if p may reach it.
func (n Name) parse(p access.Principal) (Name, error) {
	path, err := ParsePath(n.Path)
	if err != nil {
		return Name{}, err
	}
	userID, err := parseOwner(p, n.UserID)
	return Name{Path: path, UserID: userID}, err
}

// parseOwner refuses a user whose personal memory p may not reach.
func parseOwner(p access.Principal, typed string) (string, error) {
	userID, err := access.ParseUserID(typed)
	switch {
	case err != nil:
		return "", err
	case userID == "" && typed != "":
		return "", fault.Invalid("user_id is blank; leave it out for shared memory")
	case userID != "" && !p.Sees(userID):
		return "", fault.Forbidden("personal memory is open only to its own user and the gateway token")
	}
	return userID, nil
}

// ParsePath checks a document's path and returns it as it is stored, in NFC.
func ParsePath(typed string) (string, error) {
	if err := text.CheckLine("the path", typed, MaxPathBytes); err != nil {
		return "", err
	}
	path := norm.NFC.String(typed)
	switch {
	case path == "":
		return "", fault.Invalid("the path is empty")
	case len(path) > MaxPathBytes:
		return "", fault.Invalid("the path is longer than %d bytes", MaxPathBytes)
	case strings.ContainsRune(path, unicode.MaxRune):
		return "", fault.Invalid("the path holds U+10FFFF, which is not a character")
	case strings.Count(path, "/") >= MaxPathDepth:
		return "", fault.Invalid("the path has more than %d segments", MaxPathDepth)
	}
	for segment := range strings.SplitSeq(path, "/") {
		switch segment {
		case "":
			return "", fault.Invalid("the path %q has a leading, trailing or doubled slash", path)
		case ".", "..":
			return "", fault.Invalid("the path %q has a %q segment", path, segment)
		}
	}
	return path, nil
}

// Hash is the Info.Hash of text that package text has normalized.
func Hash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:])
}

// weight is what a document counts toward the quota.
func weight(path string, size int64) int64 { return size + int64(len(path)) + documentOverhead }

const (
	noAgent    = "agent not found"
	noDocument = "there is no %s document %q"
)
