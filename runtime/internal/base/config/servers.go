package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const serversKey = "tools.mcp_servers"

// Server is an external MCP server defined in the config file. It has the same fields as in the
// API, and the API's validation is applied to them when the runtime starts.
type Server struct {
	Name   string `json:"-"`
	Tenant string `json:"tenant"` // an id or a slug

	Transport string   `json:"transport"`
	Command   string   `json:"command"`
	Args      []string `json:"args"`
	URL       string   `json:"url"`

	APIKey  string            `json:"api_key"`
	Headers map[string]string `json:"headers"`
	Env     map[string]string `json:"env"`

	TimeoutSec             int   `json:"timeout_sec"`
	Enabled                *bool `json:"enabled"`
	RequireUserCredentials bool  `json:"require_user_credentials"`

	UserSettable []string `json:"user_settable"`
}

// applyServers reads an object of servers keyed by name. An entry's "name" field overrides its key,
// so that two workspaces can have servers with the same name.
func (c *Config) applyServers(path string, value hujson.Value, errs *problems) {
	value.Standardize()
	var entries map[string]jsontext.Value
	if err := text.UnmarshalJSON(value.Pack(), &entries); err != nil {
		errs.add("%s: %q must be an object that names each server once", path, serversKey)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		server, err := parseServer(key, entries[key])
		if err != nil {
			errs.add("%s: %q: %v", path, serversKey+"."+key, err)
			continue
		}
		c.Servers = append(c.Servers, server)
	}
}

func parseServer(key string, entry jsontext.Value) (Server, error) {
	var named struct {
		Server

		Name string `json:"name"`
	}
	if err := text.UnmarshalJSON(entry, &named, json.RejectUnknownMembers(true)); err != nil {
		return Server{}, err
	}
	server := named.Server
	server.Name = cmp.Or(named.Name, key)
	if server.Tenant == "" {
		return Server{}, errors.New(`"tenant" must name the workspace that gets this server, such as "default"`)
	}
	return server, server.expandSecrets()
}

var envReference = regexp.MustCompile(`\$\{(\w+)\}`)

// expandSecrets replaces each ${NAME} in APIKey and in the values of Headers and Env with that environment
// variable, so that secrets can stay out of the config file.
func (s *Server) expandSecrets() (err error) {
	expand := func(value string) string {
		return envReference.ReplaceAllStringFunc(value, func(match string) string {
			name := match[2 : len(match)-1]
			if os.Getenv(name) == "" {
				err = fmt.Errorf("it refers to the variable %s, which is not set", name)
			}
			return os.Getenv(name)
		})
	}
	s.APIKey = expand(s.APIKey)
	for _, values := range []map[string]string{s.Headers, s.Env} {
		for key, value := range values {
			values[key] = expand(value)
		}
	}
	return err
}
