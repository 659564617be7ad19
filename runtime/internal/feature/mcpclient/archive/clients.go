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
	// maxClientFileCommas bounds the number of values, each of which takes the parser some hundred bytes.
	maxClientFileCommas = 200_000
)

type entries map[string]jsontext.Value

// clientFile has each place where an MCP client keeps its servers.
type clientFile struct {
	Portable entries `json:"mcpServers"`  // Claude, Cursor
	Editor   entries `json:"servers"`     // VS Code's mcp.json
	Dotted   entries `json:"mcp.servers"` // VS Code's settings.json, in its two spellings
	Nested   struct {
		Servers entries `json:"servers"`
	} `json:"mcp"`
	Projects map[string]struct { // ~/.claude.json
		Servers entries `json:"mcpServers"`
	} `json:"projects"`
}

// clientServer is one entry of such a file.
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

// A scalar is a string, or a number or switch that was typed without quotes.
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
	found, err := findEntries(file)
	if err != nil {
		return contents{}, err
	}
	var all contents
	room := maxClientFileBytes
	for _, name := range slices.Sorted(maps.Keys(found)) {
		t := translation{variables: variables, room: &room}
		definition, err := t.translate(name, found[name])
		if err != nil {
			return contents{}, fault.Invalid("the server %.100q: %v", name, err)
		}
		all.bundles = append(all.bundles, mcpclient.Bundle{Definition: definition})
		for _, remark := range t.remarks {
			all.remarks = append(all.remarks, note{definition.Name, remark})
		}
	}
	if room < 0 {
		return contents{}, fault.TooLarge("the variables add more than %d MiB to the file", maxClientFileBytes>>20)
	}
	return all, nil
}

func findEntries(file []byte) (entries, error) {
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
	var places clientFile
	if err := text.UnmarshalJSON(root.Pack(), &places); err != nil {
		return nil, err
	}
	groups := []entries{places.Portable, places.Editor, places.Dotted, places.Nested.Servers}
	for _, project := range places.Projects {
		groups = append(groups, project.Servers)
	}
	found := entries{}
	for _, group := range groups {
		for name, entry := range group {
			_ = entry.Canonicalize() // it has been parsed
			if other, twice := found[name]; twice && !slices.Equal(other, entry) {
				return nil, fault.Invalid("the file has two different servers named %.100q; rename or remove one", name)
			}
			found[name] = entry
		}
	}
	switch {
	case len(found) == 0:
		return nil, fault.Invalid(`the file has no servers under "mcpServers" or "servers"`)
	case len(found) > mcpclient.MaxServers:
		return nil, fault.Invalid("a workspace has at most %d servers", mcpclient.MaxServers)
	}
	return found, nil
}

// A translation makes one entry a definition, and remarks on what it could not keep.
type translation struct {
	variables map[string]string
	room      *int // how many more bytes the variables may add to the file
	remarks   []string
}

func (t *translation) remark(format string, args ...any) {
	t.remarks = append(t.remarks, fmt.Sprintf(format, args...))
}

func (t *translation) translate(name string, entry jsontext.Value) (d mcpclient.Definition, err error) {
	var server clientServer
	var fields entries
	if err := cmp.Or(text.UnmarshalJSON(entry, &server), text.UnmarshalJSON(entry, &fields)); err != nil {
		return d, err
	}
	t.remarkOnDenials(fields)
	if maps.DeleteFunc(fields, func(field string, _ jsontext.Value) bool { return slices.Contains(knownFields, field) }); len(fields) > 0 {
		t.remark("not imported: %.200s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
	if d.Name = usableName(name); !strings.EqualFold(d.Name, name) {
		t.remark("it was named %.100q", name)
	}
	if d.Enabled = server.Enabled; server.Disabled {
		d.Enabled = new(false)
	}

	place := []string{strings.TrimSpace(server.URL), strings.TrimSpace(server.Command)}
	for _, arg := range server.Args {
		place = append(place, string(arg))
	}
	for i, value := range place {
		var missing string
		if place[i], missing = t.expand(value); missing != "" {
			return d, fmt.Errorf("it needs a value for ${%.100s}; give one with --set %.100[1]s=VALUE, or write it into the file", missing)
		}
	}
	d.URL = place[0]
	d.Command, d.Args = commandLine(place[1], place[2:])
	d.Transport = cmp.Or(server.Type, server.Transport)
	d.Env, d.Headers = t.secrets("env", server.Env), t.secrets("header", server.Headers)
	return d, nil
}

// remarkOnDenials names the tools that the client kept switched off. Here a denial is part of a grant, which the file cannot give.
func (t *translation) remarkOnDenials(fields entries) {
	for _, field := range []string{"disabledTools", "excludeTools"} {
		var tools []string
		if json.Unmarshal(fields[field], &tools) == nil && len(tools) > 0 {
			t.remark("its %s are not denied until you grant it with --deny: %s", field, listOf(tools))
		}
	}
}

var unusableInName = regexp.MustCompile(`[^a-z0-9_-]+`)

// usableName respells a client's free-form name, which becomes part of tools' names here.
func usableName(name string) string {
	return cmp.Or(strings.Trim(unusableInName.ReplaceAllString(strings.ToLower(name), "-"), "-_"), name)
}

// commandLine undoes two habits: a whole line in "command", and Windows' wrappers.
func commandLine(command string, args []string) (string, []string) {
	if words := strings.Fields(command); len(words) > 1 && !strings.ContainsAny(command, `"'\`) && !strings.Contains(words[0], "/") {
		command, args = words[0], append(words[1:], args...)
	}
	bare := func(program string) string { return strings.TrimSuffix(strings.TrimSuffix(program, ".exe"), ".cmd") }
	if len(args) > 1 && strings.EqualFold(bare(command), "cmd") && strings.EqualFold(args[0], "/c") {
		return commandLine(args[1], args[2:])
	}
	return bare(command), args
}

// secrets leaves out each value that refers to a variable, so that a reference is never sent as a secret.
func (t *translation) secrets(kind string, values map[string]scalar) map[string]string {
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if value, missing := t.expand(string(values[key])); missing != "" {
			t.remark("enter its %s %.100s, since ${%.100s} has no value here", kind, key, missing)
		} else {
			kept[key] = value
		}
	}
	return kept
}

// reference matches ${NAME}, ${NAME:-default}, ${env:NAME} and ${input:NAME}.
var reference = regexp.MustCompile(`\$\{(?:env:|input:)?([^}]+?)(:-[^}]*)?\}`)

// expand knows only the variables that came with the file. The runtime's own environment holds its secrets.
func (t *translation) expand(value string) (expanded, missing string) {
	expanded = reference.ReplaceAllStringFunc(value, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if given, ok := t.variables[parts[1]]; ok {
			if *t.room -= len(given); *t.room < 0 {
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
