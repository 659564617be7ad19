package archive

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

const (
	maxClientFileBytes = 2 << 20
	// maxClientFileCommas limits the number of values, because each costs the parser a few hundred bytes.
	maxClientFileCommas = 200_000
)

type rawObject map[string]jsontext.Value

// clientFile has every key under which an MCP client's config file lists servers.
type clientFile struct {
	MCPServers rawObject `json:"mcpServers"`  // Claude, Cursor
	Servers    rawObject `json:"servers"`     // VS Code's mcp.json
	Dotted     rawObject `json:"mcp.servers"` // VS Code's settings.json, in its two spellings
	Nested     struct {
		Servers rawObject `json:"servers"`
	} `json:"mcp"`
	Projects map[string]struct { // ~/.claude.json
		Servers rawObject `json:"mcpServers"`
	} `json:"projects"`
}

type clientServer struct {
	Type      string            `json:"type"`
	Transport string            `json:"transport"`
	Command   string            `json:"command"`
	Args      []scalar          `json:"args"`
	Env       map[string]scalar `json:"env"`
	URL       string            `json:"url"`
	Headers   map[string]scalar `json:"headers"`
	Disabled  bool              `json:"disabled"`
	Enabled   *bool             `json:"enabled"`
}

var knownFields = []string{"type", "transport", "command", "args", "env", "url", "headers", "disabled", "enabled"}

// A scalar is a JSON string, number or boolean, read as a string.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	if kind := jsontext.Value(value).Kind(); kind == '0' || kind == 't' || kind == 'f' {
		*s = scalar(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(s))
}

// readClientFile turns the config file of an MCP client into servers without grants.
func readClientFile(file []byte, variables map[string]string) (contents, error) {
	servers, err := findServers(file)
	if err != nil {
		return contents{}, err
	}
	var parsed contents
	remaining := maxClientFileBytes
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		c := converter{variables: variables, remaining: &remaining}
		definition, err := c.convert(name, servers[name])
		if err != nil {
			return contents{}, fault.Invalid("the server %.100q: %v", name, err)
		}
		parsed.bundles = append(parsed.bundles, mcpclient.Bundle{Definition: definition})
		for _, message := range c.notes {
			parsed.notes = append(parsed.notes, note{definition.Name, message})
		}
	}
	if remaining < 0 {
		return contents{}, fault.TooLarge("the variables add more than %d MiB to the file", maxClientFileBytes>>20)
	}
	return parsed, nil
}

func findServers(file []byte) (rawObject, error) {
	if len(file) > maxClientFileBytes {
		return nil, fault.TooLarge("a client's config file may have at most %d MiB", maxClientFileBytes>>20)
	}
	if bytes.Count(file, []byte(",")) > maxClientFileCommas {
		return nil, fault.TooLarge("a client's config file may have at most %d values", maxClientFileCommas)
	}
	root, err := text.ParseCommentedJSON("the file", file)
	if err != nil {
		return nil, fault.Invalid("%v; it must be an export (.tar.gz) or a client's JSON config", err)
	}
	root.Standardize()
	var config clientFile
	if err := text.UnmarshalJSON(root.Pack(), &config); err != nil {
		return nil, err
	}
	groups := []rawObject{config.MCPServers, config.Servers, config.Dotted, config.Nested.Servers}
	for _, project := range config.Projects {
		groups = append(groups, project.Servers)
	}
	servers := rawObject{}
	for _, group := range groups {
		for name, entry := range group {
			_ = entry.Canonicalize() // cannot fail: the entry has already been parsed
			if other, duplicate := servers[name]; duplicate && !slices.Equal(other, entry) {
				return nil, fault.Invalid("the file has two different servers named %.100q; rename or remove one", name)
			}
			servers[name] = entry
		}
	}
	switch {
	case len(servers) == 0:
		return nil, fault.Invalid(`the file has no servers under "mcpServers" or "servers"`)
	case len(servers) > mcpclient.MaxServers:
		return nil, fault.Invalid("a workspace has at most %d servers", mcpclient.MaxServers)
	}
	return servers, nil
}

// A converter turns one client entry into a definition, and collects notes on what it had to drop.
type converter struct {
	variables map[string]string
	remaining *int // how many more bytes the variables may add to the file
	notes     []string
}

func (c *converter) addNote(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *converter) convert(name string, entry jsontext.Value) (d mcpclient.Definition, err error) {
	var server clientServer
	var fields rawObject
	if err := cmp.Or(text.UnmarshalJSON(entry, &server), text.UnmarshalJSON(entry, &fields)); err != nil {
		return d, err
	}
	c.noteDisabledTools(fields)
	if maps.DeleteFunc(fields, func(field string, _ jsontext.Value) bool { return slices.Contains(knownFields, field) }); len(fields) > 0 {
		c.addNote("not imported: %.200s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
	if d.Name = sanitizeName(name); !strings.EqualFold(d.Name, name) {
		c.addNote("it was named %.100q", name)
	}
	if d.Enabled = server.Enabled; server.Disabled {
		d.Enabled = new(false)
	}

	location := []string{strings.TrimSpace(server.URL), strings.TrimSpace(server.Command)}
	for _, arg := range server.Args {
		location = append(location, string(arg))
	}
	for i, value := range location {
		var missing string
		if location[i], missing = c.expand(value); missing != "" {
			return d, fmt.Errorf("it needs a value for ${%.100s}; give one with --set %.100[1]s=VALUE, or write it into the file", missing)
		}
	}
	d.URL = location[0]
	d.Command, d.Args = normalizeCommand(location[1], location[2:])
	d.Transport = cmp.Or(server.Type, server.Transport)
	d.Env, d.Headers = c.expandSecrets("env", server.Env), c.expandSecrets("header", server.Headers)
	return d, nil
}

// noteDisabledTools adds a note that lists the tools that the client had disabled. They cannot be
// imported, because a denial belongs to a grant and a client's file has no grants.
func (c *converter) noteDisabledTools(fields rawObject) {
	for _, field := range []string{"disabledTools", "excludeTools"} {
		var tools []string
		if json.Unmarshal(fields[field], &tools) == nil && len(tools) > 0 {
			c.addNote("its %s are not denied until you grant it with --deny: %s", field, joinNames(tools))
		}
	}
}

var invalidNameChars = regexp.MustCompile(`[^a-z0-9_-]+`)

// sanitizeName converts a client's free-form server name to one that is valid in tool names.
func sanitizeName(name string) string {
	return cmp.Or(strings.Trim(invalidNameChars.ReplaceAllString(strings.ToLower(name), "-"), "-_"), name)
}

// normalizeCommand splits a whole command line given as "command", and removes Windows' cmd /c, .exe and .cmd.
func normalizeCommand(command string, args []string) (string, []string) {
	if words := strings.Fields(command); len(words) > 1 && !strings.ContainsAny(command, `"'\`) && !strings.Contains(words[0], "/") {
		command, args = words[0], append(words[1:], args...)
	}
	trimExt := func(program string) string { return strings.TrimSuffix(strings.TrimSuffix(program, ".exe"), ".cmd") }
	if len(args) > 1 && strings.EqualFold(trimExt(command), "cmd") && strings.EqualFold(args[0], "/c") {
		return normalizeCommand(args[1], args[2:])
	}
	return trimExt(command), args
}

// expandSecrets expands the variables in values. It drops a value whose variable is missing, so
// that a literal ${NAME} is never sent as a secret.
func (c *converter) expandSecrets(kind string, values map[string]scalar) map[string]string {
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if value, missing := c.expand(string(values[key])); missing != "" {
			c.addNote("enter its %s %.100s, since ${%.100s} has no value here", kind, key, missing)
		} else {
			kept[key] = value
		}
	}
	return kept
}

// variableRef matches ${NAME}, ${NAME:-default}, ${env:NAME} and ${input:NAME}.
var variableRef = regexp.MustCompile(`\$\{(?:env:|input:)?([^}]+?)(:-[^}]*)?\}`)

// expand substitutes only the variables that were uploaded with the file. It never reads the
// runtime's environment, which contains secrets. missing names a variable with no value or default.
func (c *converter) expand(value string) (expanded, missing string) {
	expanded = variableRef.ReplaceAllStringFunc(value, func(match string) string {
		parts := variableRef.FindStringSubmatch(match)
		if given, ok := c.variables[parts[1]]; ok {
			if *c.remaining -= len(given); *c.remaining < 0 {
				return ""
			}
			return given
		}
		fallback, hasFallback := strings.CutPrefix(parts[2], ":-")
		if !hasFallback {
			missing = parts[1]
		}
		return fallback
	})
	return expanded, missing
}
