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

// Bundle is a server with its tools, grants and credentials, in a portable form without database ids.
type Bundle struct {
	Definition
	Pins

	Grants []Grant             `json:"grants,omitempty"`
	Scoped []ScopedCredentials `json:"credentials,omitempty"`
	// OAuth is the sign-in configuration. Tokens are not exported: two instances cannot share a refresh token.
	OAuth *oauthclient.Config `json:"oauth,omitzero"`
	// SecretNames tells the user which secrets to enter again if the export has none.
	SecretNames []string `json:"secrets,omitempty"`
}

// Pins are the approved definitions of a server's tools.
type Pins struct {
	Listed []jsontext.Value `json:"tools,omitempty"`
	// Unlisted are tools that the server no longer lists. They are kept so that a tool is held if it
	// comes back with a different definition.
	Unlisted []jsontext.Value `json:"unlisted_tools,omitempty"`
}

// ScopedCredentials are a channel's or a user's credentials.
type ScopedCredentials struct {
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Credentials
}

// Export returns the tenant's servers, except those from the config file. Even with withSecrets, a
// user's credentials are included only if p is that user or the operator.
func (s *Service) Export(ctx context.Context, p access.Principal, withSecrets bool) ([]Bundle, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return nil, err
	}
	snap, err := s.snapshot(ctx, p.TenantID)
	if err != nil {
		return nil, err
	}
	var bundles []Bundle
	for _, e := range snap.servers {
		if e.Source != sourceAPI {
			continue
		}
		bundle := Bundle{Definition: e.definition(Credentials{}), Pins: e.exportPins()}
		if bundle.Grants, err = s.listGrants(ctx, e); err != nil {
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
			bundle.Credentials, bundle.Scoped = e.credentials[serverHolder].Credentials, e.scopedCredentialsFor(p)
		} else {
			bundle.Definition = bundle.Masked()
		}
		bundles = append(bundles, bundle)
	}
	target := fmt.Sprintf("%d servers", len(bundles))
	if withSecrets {
		target += ", with secrets"
	}
	if err := s.options.Box.RequireCurrentKey(ctx, s.db); err != nil {
		return nil, err
	}
	return bundles, s.db.Write(ctx, func(tx *db.Tx) error { return audit.Record(ctx, tx, p, "mcp_server.export", target) })
}

func (e *serverEntry) exportPins() (pins Pins) {
	for _, name := range slices.Sorted(maps.Keys(e.pins)) {
		if p := e.pins[name]; p.listed {
			pins.Listed = append(pins.Listed, p.approved.Definition())
		} else {
			pins.Unlisted = append(pins.Unlisted, p.approved.Definition())
		}
	}
	return pins
}

func (e *serverEntry) scopedCredentialsFor(p access.Principal) (scoped []ScopedCredentials) {
	for _, holder := range slices.SortedFunc(maps.Keys(e.credentials), func(a, b Holder) int { return cmp.Compare(a.String(), b.String()) }) {
		if _, err := authorizeHolder(p, holder); err == nil && !e.credentials[holder].empty() {
			scoped = append(scoped, ScopedCredentials{holder.Kind, holder.Subject, e.credentials[holder].Credentials})
		}
	}
	return scoped
}

func (e *serverEntry) secretNames(p access.Principal) (names []string) {
	if _, _, secrets := maskLocation(e.URL, e.Args); len(secrets) > 0 {
		names = append(names, "each "+connection.Mask+" in its URL or command")
	}
	own := e.credentials[serverHolder].names()
	if own.HasAPIKey {
		names = append(names, "api_key")
	}
	for _, header := range own.Headers {
		names = append(names, "header "+header)
	}
	for _, key := range own.Env {
		names = append(names, "env "+key)
	}
	for _, scoped := range e.scopedCredentialsFor(p) {
		names = append(names, "those of the "+scoped.Kind+" "+scoped.Subject)
	}
	return names
}
