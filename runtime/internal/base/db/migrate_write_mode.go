package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jmoiron/sqlx"
	"go.yaml.in/yaml/v4"
)

// keepWritesReplacing is migration 14. It adds "mode: replace" to each memory_write node that has no mode,
// because the tool's default, create, would not overwrite. It edits drafts and the published versions that runs
// read. It does not use package workflow, so that changes there cannot change the migration.
func keepWritesReplacing(ctx context.Context, tx *sql.Tx) error {
	for _, table := range []string{"workflows", "workflow_versions"} {
		keys, err := workflowKeys(ctx, tx, table)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if err := key.addReplaceMode(ctx, tx, table); err != nil {
				return fmt.Errorf("version %d of the workflow %s: %w", key.Version, key.Slug, err)
			}
		}
	}
	return nil
}

func workflowKeys(ctx context.Context, tx *sql.Tx, table string) (keys []workflowKey, err error) {
	rows, err := tx.QueryContext(ctx, `SELECT tenant_id AS tenant, slug, version FROM `+table+` WHERE definition <> ''`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	err = errors.Join(sqlx.StructScan(rows, &keys), rows.Err())
	return keys, err
}

type workflowKey struct {
	Tenant, Slug string
	Version      int64
}

// addReplaceMode rewrites one row's definition, which is JSON, and its source. The source is the
// author's JSON or YAML, and keeps its layout and comments.
func (k workflowKey) addReplaceMode(ctx context.Context, tx *sql.Tx, table string) error {
	const where = ` WHERE tenant_id = $1 AND slug = $2 AND version = $3`
	var before, source string
	if err := tx.QueryRowContext(ctx, `SELECT definition, source FROM `+table+where, k.Tenant, k.Slug, k.Version).Scan(&before, &source); err != nil {
		return err
	}
	definition, err := replaceModeInJSON(before)
	if err != nil || definition == before {
		return err
	}
	rewrite := replaceModeInYAML
	if strings.HasPrefix(strings.TrimSpace(source), "{") {
		rewrite = replaceModeInJSON
	}
	if source, err = rewrite(source); err != nil {
		// The source cannot be edited, so use the new definition as the source. Keeping the old source would
		// lose the mode when the author next saves it.
		indented := jsontext.Value(definition)
		if err := indented.Indent(jsontext.WithIndent("  ")); err != nil {
			return err
		}
		source = string(indented)
	}
	_, err = tx.ExecContext(ctx, `UPDATE `+table+` SET definition = $4, source = $5`+where, k.Tenant, k.Slug, k.Version, definition, source)
	return err
}

// writeNodes is the part of a definition that shows which nodes need a mode.
type writeNodes struct {
	Nodes []struct {
		Tool      string                    `json:"tool"`
		Arguments map[string]jsontext.Value `json:"arguments"`
	} `json:"nodes"`
}

func replaceModeInJSON(source string) (string, error) {
	var definition writeNodes
	if err := json.Unmarshal([]byte(source), &definition); err != nil {
		return "", err
	}
	lacksMode := map[jsontext.Pointer]bool{}
	for i, node := range definition.Nodes {
		if node.Tool == "memory_write" && len(node.Arguments) > 0 && node.Arguments["mode"] == nil {
			lacksMode[jsontext.Pointer(fmt.Sprintf("/nodes/%d/arguments", i))] = true
		}
	}
	var edited strings.Builder
	copied := 0
	for decoder := jsontext.NewDecoder(strings.NewReader(source)); ; {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return edited.String() + source[copied:], nil
		} else if err != nil {
			return "", err
		}
		if token.Kind() != '{' || !lacksMode[decoder.StackPointer()] {
			continue
		}
		at := int(decoder.InputOffset())
		member := `"mode":"replace",`
		if indent, _, _ := strings.Cut(source[at:], `"`); indent != "" {
			member = indent + `"mode": "replace",`
		}
		edited.WriteString(source[copied:at] + member)
		copied = at
	}
}

// yamlLine matches one line, recognizing every line break that a YAML parser does.
var yamlLine = regexp.MustCompile(`[^\n\x{85}\x{2028}\x{2029}]*[\n\x{85}\x{2028}\x{2029}]?`)

// replaceModeInYAML fails if the edit would change anything else, as when another
// kind of node shares the arguments through an alias.
func replaceModeInYAML(source string) (string, error) {
	var document yaml.Node
	if err := yaml.NewDecoder(strings.NewReader(source)).Decode(&document); err != nil {
		return "", err
	}
	wanted := expandAliases(document.Content[0])
	var arguments []*yaml.Node
	for _, node := range yamlField(wanted, "nodes").Content {
		given := yamlField(node, "arguments")
		if yamlField(node, "tool").Value == "memory_write" && len(given.Content) > 0 && yamlField(given, "mode").IsZero() {
			arguments = append(arguments, new(*given))
			given.Content = append([]*yaml.Node{{Value: "mode"}, {Value: "replace"}}, given.Content...)
		}
	}
	// Edit from the end, so that no edit shifts the position of the next.
	lastFirst := func(a, b *yaml.Node) int { return cmp.Or(b.Line-a.Line, b.Column-a.Column) }
	slices.SortFunc(arguments, lastFirst)
	lines := yamlLine.FindAllString(source, -1)
	for _, mapping := range slices.CompactFunc(arguments, func(a, b *yaml.Node) bool { return lastFirst(a, b) == 0 }) {
		insertMode(lines, mapping)
	}

	edited := strings.Join(lines, "")
	var result yaml.Node
	if err := yaml.NewDecoder(strings.NewReader(edited)).Decode(&result); err != nil {
		return "", err
	}
	if !reflect.DeepEqual(yamlValues(expandAliases(result.Content[0])), yamlValues(wanted)) {
		return "", errors.New("the edit changes more than the mode")
	}
	return edited, nil
}

// insertMode writes the mode before a mapping's first key.
func insertMode(lines []string, mapping *yaml.Node) {
	at, column := mapping.Content[0].Line-1, mapping.Content[0].Column-1
	line := []rune(lines[at])
	if mapping.Style&yaml.FlowStyle != 0 {
		lines[at] = string(line[:column]) + "mode: replace, " + string(line[column:])
		return
	}
	// Insert above any comments, so that they stay with their key.
	for strings.HasPrefix(strings.TrimSpace(lines[at-1]), "#") {
		at--
	}
	lines[at] = string(line[:column]) + "mode: replace\n" + lines[at]
}

// expandAliases returns a deep copy with each alias replaced by its target. The copy is bounded,
// because the size limit on stored definitions applied with aliases expanded.
func expandAliases(node *yaml.Node) *yaml.Node {
	expanded := *cmp.Or(node.Alias, node)
	expanded.Content = slices.Clone(expanded.Content)
	for i, child := range expanded.Content {
		expanded.Content[i] = expandAliases(child)
	}
	return &expanded
}

// yamlField returns a mapping's value for a key, or an empty node.
func yamlField(mapping *yaml.Node, key string) *yaml.Node {
	for pairs := mapping.Content; len(pairs) >= 2; pairs = pairs[2:] {
		if pairs[0].Value == key {
			return pairs[1]
		}
	}
	return new(yaml.Node)
}

// yamlValues lists each node's text and number of children, in order.
func yamlValues(node *yaml.Node) []string {
	values := []string{fmt.Sprint(len(node.Content), " ", node.Value)}
	for _, child := range node.Content {
		values = append(values, yamlValues(child)...)
	}
	return values
}
