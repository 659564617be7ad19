package main

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func TestDefaults(t *testing.T) {
	want := settings{
		BindHost: "127.0.0.1", ListenPort: 8080, Console: true, Grace: 25 * time.Second,
		HTTPPort: 80, HTTPSPort: 443, DataDir: caddy.AppDataDir(),
	}
	for _, blank := range []string{"", " \r\n"} {
		got, err := readSettings(func(string) string { return blank })
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("every variable %q: got %+v, %v; want %+v", blank, got, err, want)
		}
	}
}

func TestSwitches(t *testing.T) {
	for want, spellings := range map[bool][]string{true: {"1", "TRUE", "On", "yes"}, false: {"0", "False", "OFF", "no"}} {
		for _, spelling := range spellings {
			if s, err := readSettings(variables{envConsole: spelling}.get); err != nil || s.Console != want {
				t.Errorf("%q gives %t, %v", spelling, s.Console, err)
			}
		}
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for name, values := range map[string][]string{
		envListen:         {"8080", "localhost", ":0", ":99999", "http://a:1", "a b:1", "{env.X}:1", "[fe80::1%}]:1"},
		envUpstream:       {"runtime", "http://user:hunter2@a:1", "unix/relative.sock"},
		envTrustedProxies: {"everyone", "10.0.0.0/33", "10.0.0.1,}"},
		envConsole:        {"hunter2"},
		envSupervised:     {"2"},
		envDomain:         {"https://a.test", "a.test/mcp", "a.test:443", "*.a.test", "a.test,b.test", "a.test {", "."},
		envTLS:            {"self-signed", "internal"}, // "internal" is invalid without a domain
		envHTTPPort:       {"0", "http"},
		envHTTPSPort:      {"65536"},
		envGrace:          {"-1", "25s"},
	} {
		for _, value := range append(values, "1\n}\n:1 {\nrespond hunter2") {
			_, err := readSettings(variables{name: value}.get)
			if err == nil || !strings.HasPrefix(err.Error(), name+": ") ||
				strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s=%q gives %v; want one line that names the setting and not its value", name, value, err)
			}
		}
	}
}

func TestEveryProblemIsNamedAtOnce(t *testing.T) {
	_, err := readSettings(variables{envConsole: "maybe", envDomain: "a.test", envHTTPPort: "443"}.get)
	if err == nil || !strings.Contains(err.Error(), envConsole) || !strings.Contains(err.Error(), envHTTPPort) {
		t.Errorf("got %v", err)
	}
}

// These configurations are only converted to Caddy's JSON. Running one would contact a public CA or
// listen beyond loopback.
func TestCaddyConfig(t *testing.T) {
	for _, test := range []struct {
		env  variables
		want []string
	}{
		{variables{}, []string{`"listen":["127.0.0.1:8080"]`, `"admin":{"disabled":true,"config":{"persist":false}}`, `"read_header_timeout":10000000000`}},
		{variables{envListen: ":80"}, []string{`"listen":[":80"]`}},
		{variables{envListen: "0.0.0.0:443"}, []string{`"listen":["0.0.0.0:443"]`}},
		{variables{envListen: "[::]:9000"}, []string{`"listen":["[::]:9000"]`}},
		{variables{envGrace: "0"}, []string{`"grace_period":1000000,`}},
		{variables{envTrustedProxies: "192.0.2.1, private_ranges"}, []string{`"192.0.2.1/32"`, `"10.0.0.0/8"`, `"trusted_proxies_strict":1`}},
		{variables{envDomain: "MCP.Example.com."}, []string{`"listen":[":443"]`, `"listen":[":80"]`, `"host":["mcp.example.com"]`}},
		{variables{envDomain: "a.test", envTLS: "Internal"}, []string{`"module":"internal"`, `"install_trust":false`}},
	} {
		s, err := readSettings(test.env.get)
		if err != nil {
			t.Fatal(err)
		}
		config, err := caddyConfig(s)
		if err != nil {
			t.Errorf("%v: %v", test.env, err)
		}
		for _, want := range test.want {
			if !strings.Contains(string(config), want) {
				t.Errorf("%v: no %s in %s", test.env, want, config)
			}
		}
	}
}

func TestNoTimeoutEndsALiveStream(t *testing.T) {
	// The runtime's tests check that a stream is never silent for longer than this. The gateway's timeouts
	// must be longer: over HTTP/2, the write deadline ends a stream even while there is nothing to write.
	const longestSilence = caddy.Duration(30 * time.Second)
	for _, env := range []variables{{}, {envDomain: "a.test"}} {
		s, err := readSettings(env.get)
		if err != nil {
			t.Fatal(err)
		}
		adapted, err := caddyConfig(s)
		if err != nil {
			t.Fatal(err)
		}
		var config struct{ Apps struct{ HTTP caddyhttp.App } }
		if err := json.Unmarshal(adapted, &config); err != nil || len(config.Apps.HTTP.Servers) == 0 {
			t.Fatalf("%v: no servers in %s: %v", env, adapted, err)
		}
		for _, server := range config.Apps.HTTP.Servers {
			if server.ReadTimeout != 0 || server.WriteTimeout != 0 || server.WriteMinRate != 0 || server.WriteIdleTimeout <= longestSilence {
				t.Errorf("%v: the server on %v would cut a stream: %s", env, server.Listen, adapted)
			}
		}
	}
}
