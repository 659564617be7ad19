package mcpclient

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// Bundle is a server with all that hangs from it, free of ids.
type Bundle struct {
	Definition
	Pins

	Grants []Grant  `json:"grants,omitempty"`
	Scoped []Scoped `json:"credentials,omitempty"`
	// OAuth is how to sign in. Tokens stay behind: a refresh token works in one place only.
	OAuth *oauthclient.Config `json:"oauth,omitzero"`
	// SecretNames tell people what an export without secrets lacks.
	SecretNames []string `json:"secrets,omitempty"`
}

// Pins are the approved definitions of a server's tools.
type Pins struct {
	Listed []jsontext.Value `json:"tools,omitempty"`
	// Unlisted are no longer on offer, and are kept so that none can come back changed.
	Unlisted []jsontext.Value `json:"unlisted_tools,omitempty"`
}

// Scoped are a channel's or a user's credentials.
type Scoped struct {
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Credentials
}

// Export returns the tenant's servers, but for those of the config file. A
// user's credentials are among the secrets only for that user and the operator.
func (s *Service) Export(ctx context.Context, p access.Principal, withSecrets bool) ([]Bundle, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return nil, err
	}
	current, err := s.catalog(ctx, p.TenantID)
	if err != nil {
		return nil, err
	}
	var bundles []Bundle
	for _, e := range current.servers {
		if e.Source != sourceAPI {
			continue
		}
		bundle := Bundle{Definition: e.definition(Credentials{}), Pins: e.exportPins()}
		if bundle.Grants, err = s.showGrants(ctx, e); err != nil {
			return nil, err
		}
		for i := range bundle.Grants {
			bundle.Grants[i].AgentID = ""
		}
		if bundle.OAuth, err = s.options.OAuth.Export(ctx, s.db, e.forOAuth()); err != nil {
			return nil, err
		}
		bundle.SecretNames = e.secretNames(p)
		if bundle.OAuth != nil && bundle.OAuth.ClientSecret != "" {
			bundle.SecretNames = append(bundle.SecretNames, "OAuth client secret")
			if !withSecrets {
				bundle.OAuth.ClientSecret = ""
			}
		}
		if withSecrets {
			bundle.Credentials, bundle.Scoped = e.credentials[serverItself].Credentials, e.scopedFor(p)
		} else {
			bundle.Definition = bundle.Masked()
		}
		bundles = append(bundles, bundle)
	}
	target := fmt.Sprintf("%d servers", len(bundles))
	if withSecrets {
		target += ", with secrets"
	}
	if err := s.options.Box.RequireCurrent(ctx, s.db); err != nil {
		return nil, err
	}
	return bundles, s.db.Write(ctx, func(tx *db.Tx) error { return audit.Record(ctx, tx, p, "mcp_server.export", target) })
}

func (e *entry) exportPins() (pins Pins) {
	for _, name := range slices.Sorted(maps.Keys(e.pins)) {
		if kept := e.pins[name]; kept.listed {
			pins.Listed = append(pins.Listed, kept.approved.Definition())
		} else {
			pins.Unlisted = append(pins.Unlisted, kept.approved.Definition())
		}
	}
	return pins
}

func (e *entry) scopedFor(p access.Principal) (scoped []Scoped) {
	for _, holder := range slices.SortedFunc(maps.Keys(e.credentials), func(a, b Holder) int { return cmp.Compare(a.String(), b.String()) }) {
		if _, err := reach(p, holder); err == nil && !e.credentials[holder].empty() {
			scoped = append(scoped, Scoped{holder.Kind, holder.Subject, e.credentials[holder].Credentials})
		}
	}
	return scoped
}

func (e *entry) secretNames(p access.Principal) (names []string) {
	if _, _, inPlace := maskPlace(e.URL, e.Args); len(inPlace) > 0 {
		names = append(names, "each "+connection.Mask+" in its URL or command")
	}
	own := e.credentials[serverItself].names()
	if own.HasAPIKey {
		names = append(names, "api_key")
	}
	for _, header := range own.Headers {
		names = append(names, "header "+header)
	}
	for _, key := range own.Env {
		names = append(names, "env "+key)
	}
	for _, scoped := range e.scopedFor(p) {
		names = append(names, "those of the "+scoped.Kind+" "+scoped.Subject)
	}
	return names
}
