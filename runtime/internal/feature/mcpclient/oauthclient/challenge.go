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

// maxScopes bounds every list of scopes, since a remote party can add to them.
const maxScopes = 200

var scopeName = regexp.MustCompile(`^[!#-\[\]-~]{1,256}$`)

func isNotScope(name string) bool { return !scopeName.MatchString(name) }

// union joins lists of scopes in order, without repeats.
func union(lists ...[]string) (all []string) {
	seen := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		if !seen[name] {
			seen[name], all = true, append(all, name)
		}
	}
	return all
}

// usable is the union of lists that came from a remote party, less what cannot be a scope.
func usable(lists ...[]string) []string {
	all := slices.DeleteFunc(union(lists...), isNotScope)
	return all[:min(len(all), maxScopes)]
}

func without(scopes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(name string) bool { return slices.Contains(others, name) })
}

// challenge is what a server's refusal asks for.
type challenge struct {
	metadataURL string
	scopes      []string
	stepUp      bool // the token is good, but has too few scopes
}

func challengeOf(response *http.Response) challenge {
	offered, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // a malformed one is no hint
	for _, c := range offered {
		if c.Scheme == "bearer" {
			return challenge{
				metadataURL: text.Clip(c.Params["resource_metadata"], maxFieldLength),
				scopes:      usable(strings.Fields(c.Params["scope"])),
				stepUp:      c.Params["error"] == "insufficient_scope",
			}
		}
	}
	return challenge{}
}

// demands sums up the challenges that an owner's calls have met.
type demands struct {
	MetadataURL string `db:"metadata_url"`
	// FirstScopes came with the latest 401, and StepUpScopes with all the 403s.
	FirstScopes  string `db:"first_scopes"`
	StepUpScopes string `db:"step_up_scopes"`
	// RefusedSerial is a token that met a 401 which refreshing did not cure.
	RefusedSerial string `db:"refused_serial"`
}

func (d demands) with(c challenge, sent *token) demands {
	d.MetadataURL = cmp.Or(c.metadataURL, d.MetadataURL)
	if c.stepUp {
		d.StepUpScopes = strings.Join(usable(strings.Fields(d.StepUpScopes), c.scopes), " ")
		return d
	}
	d.FirstScopes = cmp.Or(strings.Join(c.scopes, " "), d.FirstScopes)
	if sent != nil {
		d.RefusedSerial = sent.serial
	}
	return d
}

func readDemands(ctx context.Context, q db.Querier, h holder) (d demands, err error) {
	err = q.GetContext(ctx, &d, `
		SELECT metadata_url, first_scopes, step_up_scopes, refused_serial FROM mcp_oauth_challenges
		WHERE server_id = $1 AND owner = $2`, h.ServerID, h.Owner)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return d, err
}

// note keeps a challenge for the next sign-in. One that says nothing new costs no write.
func (s *Service) note(ctx context.Context, server Server, owner string, c challenge, sent *token) error {
	h := holder{server.ID, owner}
	if known, err := readDemands(ctx, s.db, h); err != nil || known.with(c, sent) == known {
		return err
	}
	return s.change(ctx, server, func(tx *db.Tx) error {
		known, err := readDemands(ctx, tx, h)
		if err != nil {
			return err
		}
		d := known.with(c, sent)
		_, err = tx.ExecContext(ctx, `
			INSERT INTO mcp_oauth_challenges (server_id, owner, tenant_id, metadata_url, first_scopes, step_up_scopes, refused_serial)
			VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (server_id, owner) DO UPDATE SET metadata_url = $4, first_scopes = $5, step_up_scopes = $6, refused_serial = $7`,
			server.ID, owner, server.TenantID, d.MetadataURL, d.FirstScopes, d.StepUpScopes, d.RefusedSerial)
		return err
	})
}
