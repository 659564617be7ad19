package oauthclient

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// maxScopes limits every list of scopes, because servers and issuers can add to the lists.
const maxScopes = 200

var scopePattern = regexp.MustCompile(`^[!#-\[\]-~]{1,256}$`)

func isInvalidScope(name string) bool { return !scopePattern.MatchString(name) }

// union concatenates lists, keeping the first occurrence of each item.
func union(lists ...[]string) (all []string) {
	seen := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		if !seen[name] {
			seen[name], all = true, append(all, name)
		}
	}
	return all
}

// validScopes is union for untrusted lists: it drops invalid names, and keeps at most maxScopes.
func validScopes(lists ...[]string) []string {
	all := slices.DeleteFunc(union(lists...), isInvalidScope)
	return all[:min(len(all), maxScopes)]
}

func difference(scopes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(name string) bool { return slices.Contains(others, name) })
}

// challenge is the Bearer challenge in the WWW-Authenticate header of a 401 or 403.
type challenge struct {
	metadataURL string
	scopes      []string
	stepUp      bool // the error is insufficient_scope
}

func parseChallenge(resp *http.Response) challenge {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // ignore a malformed header
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return challenge{
				metadataURL: text.Truncate(c.Params["resource_metadata"], maxFieldLength),
				scopes:      validScopes(strings.Fields(c.Params["scope"])),
				stepUp:      c.Params["error"] == "insufficient_scope",
			}
		}
	}
	return challenge{}
}

// challengeSummary accumulates the challenges that one owner's calls have received, for the next sign-in.
type challengeSummary struct {
	MetadataURL string `db:"metadata_url"`
	// InitialScopes come from the latest 401, and StepUpScopes from every insufficient_scope challenge.
	InitialScopes string `db:"first_scopes"`
	StepUpScopes  string `db:"step_up_scopes"`
	// RejectedSerial is the serial of a token that got a 401 which a refresh did not fix.
	RejectedSerial string `db:"refused_serial"`
}

func (sum challengeSummary) merge(c challenge, sent *token) challengeSummary {
	sum.MetadataURL = cmp.Or(c.metadataURL, sum.MetadataURL)
	if c.stepUp {
		sum.StepUpScopes = strings.Join(validScopes(strings.Fields(sum.StepUpScopes), c.scopes), " ")
		return sum
	}
	sum.InitialScopes = cmp.Or(strings.Join(c.scopes, " "), sum.InitialScopes)
	if sent != nil {
		sum.RejectedSerial = sent.serial
	}
	return sum
}

func readChallenges(ctx context.Context, q db.Querier, key tokenKey) (sum challengeSummary, err error) {
	err = q.GetContext(ctx, &sum, `
		SELECT metadata_url, first_scopes, step_up_scopes, refused_serial FROM mcp_oauth_challenges
		WHERE server_id = $1 AND owner = $2`, key.ServerID, key.Owner)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return sum, err
}

// recordChallenge stores the scopes and metadata URL that the server asked for, for use in owner's
// next sign-in. sent is the token that the server rejected, or nil. If nothing is new, it does not write.
func (s *Service) recordChallenge(ctx context.Context, server Server, owner string, c challenge, sent *token) error {
	key := tokenKey{server.ID, owner}
	if stored, err := readChallenges(ctx, s.db, key); err != nil || stored.merge(c, sent) == stored {
		return err
	}
	return s.writeLocked(ctx, server, func(tx *db.Tx) error {
		stored, err := readChallenges(ctx, tx, key)
		if err != nil {
			return err
		}
		sum := stored.merge(c, sent)
		_, err = tx.ExecContext(ctx, `
			INSERT INTO mcp_oauth_challenges (server_id, owner, tenant_id, metadata_url, first_scopes, step_up_scopes, refused_serial)
			VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (server_id, owner) DO UPDATE SET metadata_url = $4, first_scopes = $5, step_up_scopes = $6, refused_serial = $7`,
			server.ID, owner, server.TenantID, sum.MetadataURL, sum.InitialScopes, sum.StepUpScopes, sum.RejectedSerial)
		return err
	})
}
