package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAllowedHosts(t *testing.T) {
	got, _, err := load(t, "", "GOCLAW_MCP_ALLOWED_HOSTS=LocalHost:3000, [::1] 10.1.2.3/8,127.0.0.1")
	if want := []string{"LocalHost:3000", "[::1]", "10.1.2.3/8", "127.0.0.1"}; err != nil || !slices.Equal(got.AllowedHosts, want) {
		t.Errorf("got %v, %v; want %v", got.AllowedHosts, err, want)
	}
	for _, bad := range []string{"http://localhost", "localhost:http", "*.corp.test"} {
		if _, _, err := load(t, "", "GOCLAW_MCP_ALLOWED_HOSTS=a.test,"+bad); err == nil || !strings.Contains(err.Error(), "entry 2") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}

func TestServersInTheFile(t *testing.T) {
	got, _, err := load(t, `{"tools": {"mcp_servers": {
		"files": {"tenant": "default", "command": "npx", "args": ["-y", "a,b"], "env": {"token": "$1 ${WIKI_KEY}"},}, // a comment
		"theirs": {"name": "files", "tenant": "acme", "url": "https://wiki.test/mcp", "api_key": "${WIKI_KEY}", "enabled": false},
	}}}`, "WIKI_KEY="+long)
	want := []Server{
		{Name: "files", Tenant: "default", Command: "npx", Args: []string{"-y", "a,b"}, Env: map[string]string{"token": "$1 " + long}},
		{Name: "files", Tenant: "acme", URL: "https://wiki.test/mcp", APIKey: long, Enabled: new(false)},
	}
	if err != nil || !reflect.DeepEqual(got.Servers, want) {
		t.Errorf("%v\n got %+v\nwant %+v", err, got.Servers, want)
	}
}

func TestBadServersInTheFile(t *testing.T) {
	for servers, want := range map[string]string{
		`[]`:                        "must be an object",
		`{"a": {}, "a": {}}`:        "names each server once",
		`{"a": {"command": "npx"}}`: `"tenant" must name the workspace`,
		`{"a": {"tenant": "x", "comand": "` + long + `"}}`:  `"tools.mcp_servers.a": "comand" is not a known field`,
		`{"a": {"tenant": "x", "args": "` + long + `"}}`:    `"args" must be an array`,
		`{"a": {"tenant": "x", "api_key": "${NOT_THERE}"}}`: "NOT_THERE, which is not set",
	} {
		_, _, err := load(t, `{"tools": {"mcp_servers": `+servers+`}}`, "NOT_THERE=")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), long) {
			t.Errorf("%s: got %v, want %q", servers, err, want)
		}
	}
}
