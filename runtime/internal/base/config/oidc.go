package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
)

// OIDC is the identity provider through which people may sign in, if Issuer is set.
type OIDC struct {
	Issuer       string
	ClientID     string
	ClientSecret string // empty for a public client
	Name         string // on the sign-in button

	// People with an address in one of Domains become members of Tenant, with Role.
	Domains []string
	Tenant  string // an id or a slug
	Role    string
}

func (o OIDC) check(env environment, found *problems) {
	switch {
	case o.Issuer != "" && o.ClientID == "":
		found.add("GOCLAW_OIDC_ISSUER needs GOCLAW_OIDC_CLIENT_ID")
	case o.Issuer == "" && env["GOCLAW_OIDC_ISSUER"] == "" && (o.ClientID != "" || len(o.Domains) > 0):
		found.add("GOCLAW_OIDC_CLIENT_ID and GOCLAW_OIDC_DOMAINS need GOCLAW_OIDC_ISSUER")
	}
}

// issuer keeps the URL as it is spelled, since the provider's own must equal it.
func issuer(field *string) parser {
	return func(value string) error {
		u, err := url.Parse(value)
		if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return errors.New("must be a URL such as https://accounts.example.com")
		}
		if u.Scheme != "https" && (u.Scheme != "http" || !egress.IsLoopback(u.Hostname())) {
			return errors.New("must be an https URL, unless it is on loopback")
		}
		if strings.HasSuffix(u.Path, "/.well-known/openid-configuration") {
			return errors.New("must be the issuer alone, without /.well-known/openid-configuration")
		}
		*field = value
		return nil
	}
}

func mailDomains(field *[]string) parser {
	return func(value string) error {
		*field = nil
		for _, item := range items(value) {
			domain, ok := canonicalHost(strings.TrimPrefix(item, "@"))
			if !ok {
				return errors.New("must list domains such as example.com, with no wildcard")
			}
			*field = append(*field, domain)
		}
		return nil
	}
}
