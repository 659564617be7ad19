package main

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/dewee-mcp/dewee/caddymodule"
)

const (
	envListen         = "DEWEE_GATEWAY_LISTEN"
	envUpstream       = "DEWEE_GATEWAY_UPSTREAM"
	envTrustedProxies = "DEWEE_GATEWAY_TRUSTED_PROXIES"
	envConsole        = "DEWEE_GATEWAY_CONSOLE"
	envDomain         = "DEWEE_GATEWAY_DOMAIN"
	envTLS            = "DEWEE_GATEWAY_TLS"
	envHTTPPort       = "DEWEE_GATEWAY_HTTP_PORT"
	envHTTPSPort      = "DEWEE_GATEWAY_HTTPS_PORT"
	envDataDir        = "DEWEE_GATEWAY_DATA_DIR"
	envGrace          = "DEWEE_GATEWAY_SHUTDOWN_GRACE_SECONDS"
	envSupervised     = "DEWEE_GATEWAY_SUPERVISED"
)

var hostName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9-]*(\.[a-zA-Z0-9][a-zA-Z0-9-]*)*$`)

// settings are the validated DEWEE_GATEWAY_* variables. They are safe to put in the Caddyfile: only
// DataDir could contain Caddyfile syntax, and it is never written there.
type settings struct {
	BindHost       string // empty for every interface
	ListenPort     uint16
	TrustedProxies []netip.Prefix
	Console        bool
	Grace          time.Duration
	Supervised     bool

	Domain     string // empty for plain HTTP, which uses none of the fields below
	InternalCA bool
	HTTPPort   uint16
	HTTPSPort  uint16
	DataDir    string
}

// Origin is the URL at which the domain is served.
func (s settings) Origin() string {
	if s.HTTPSPort == 443 {
		return "https://" + s.Domain
	}
	return "https://" + s.Domain + ":" + strconv.Itoa(int(s.HTTPSPort))
}

// readSettings reports all problems in one error, on one line. The error repeats no value, in case
// a secret was pasted into the wrong variable.
func readSettings(getenv func(string) string) (settings, error) {
	env := &environment{getenv: getenv}
	s := settings{
		TrustedProxies: parseVar(env, envTrustedProxies, "", parseProxies),
		Console:        parseVar(env, envConsole, "on", parseSwitch),
		Grace:          parseVar(env, envGrace, "25", parseGrace),
		Supervised:     parseVar(env, envSupervised, "off", parseSwitch),
		Domain:         parseVar(env, envDomain, "", parseDomain),
		InternalCA:     parseVar(env, envTLS, "acme", parseIssuer),
		HTTPPort:       parseVar(env, envHTTPPort, "80", parsePort),
		HTTPSPort:      parseVar(env, envHTTPSPort, "443", parsePort),
		DataDir:        cmp.Or(env.value(envDataDir), caddy.AppDataDir()),
	}
	parseVar(env, envUpstream, "", caddymodule.ParseUpstreams)

	defaultListen := "127.0.0.1:8080"
	if s.Domain != "" {
		defaultListen = ":8080" // a domain is served on every interface; this port is unused
	}
	listen := parseVar(env, envListen, defaultListen, parseListen)
	s.BindHost, s.ListenPort = listen.host, listen.port

	if env.value(envDomain) == "" && s.InternalCA {
		env.addProblem(envTLS, "needs "+envDomain+", the name to issue a certificate for")
	}
	if s.Domain != "" && s.HTTPPort != 0 && s.HTTPPort == s.HTTPSPort {
		env.addProblem(envHTTPPort, "must differ from "+envHTTPSPort)
	}
	if len(env.problems) > 0 {
		return settings{}, errors.New(strings.Join(env.problems, "; "))
	}
	return s, nil
}

// An environment reads variables and collects their validation errors.
type environment struct {
	getenv   func(string) string
	problems []string
}

func (e *environment) value(name string) string { return strings.TrimSpace(e.getenv(name)) }

func (e *environment) addProblem(name, problem string) {
	e.problems = append(e.problems, name+": "+problem)
}

func parseVar[T any](env *environment, name, fallback string, parse func(string) (T, error)) T {
	value, err := parse(cmp.Or(env.value(name), fallback))
	if err != nil {
		env.addProblem(name, err.Error())
	}
	return value
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "on", "yes":
		return true, nil
	case "0", "false", "off", "no":
		return false, nil
	}
	return false, errors.New("must be on or off (or 1/0, true/false, yes/no)")
}

func parseIssuer(text string) (internal bool, err error) {
	switch strings.ToLower(text) {
	case "internal":
		return true, nil
	case "acme":
		return false, nil
	}
	return false, errors.New("must be acme or internal")
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("must be a port from 1 to 65535")
	}
	return uint16(port), nil
}

func parseGrace(text string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("must be a whole number of seconds from 0 to 65535")
	}
	// Caddy would take zero to mean no limit.
	return max(time.Duration(seconds)*time.Second, time.Millisecond), nil
}

func parseDomain(text string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	if text != "" && !hostName.MatchString(name) {
		return "", errors.New("must be one ASCII host name such as mcp.example.com, with no scheme, port or path")
	}
	return name, nil
}

type hostPort struct {
	host string
	port uint16
}

func parseListen(text string) (hostPort, error) {
	errMalformed := errors.New("must be host:port, such as 127.0.0.1:8080, or :8080 for every interface")
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return hostPort{}, errMalformed
	}
	port, err := parsePort(portText)
	if err != nil || host != "" && net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return hostPort{}, errMalformed
	}
	return hostPort{host, port}, nil
}

func parseProxies(list string) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for entry := range strings.SplitSeq(list, ",") {
		ranges := strings.Fields(entry)
		if strings.EqualFold(strings.TrimSpace(entry), "private_ranges") {
			ranges = caddyhttp.PrivateRangesCIDR()
		}
		for _, text := range ranges {
			prefix, err := caddyhttp.CIDRExpressionToPrefix(text)
			if err != nil {
				return nil, errors.New("must be IP addresses, CIDR ranges or private_ranges, separated by commas")
			}
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, nil
}
