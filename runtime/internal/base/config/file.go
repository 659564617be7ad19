package config

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// secretKeys maps each key that a user might try for a secret in the config file to the variable to use instead.
var secretKeys = map[string]string{
	"server_token":   "GOCLAW_MCP_SERVER_TOKEN",
	"token":          "GOCLAW_GATEWAY_TOKEN or GOCLAW_MCP_SERVER_TOKEN",
	"encryption_key": "GOCLAW_ENCRYPTION_KEY",
	"postgres_dsn":   "GOCLAW_POSTGRES_DSN",
	"brave_api_key":  "GOCLAW_BRAVE_API_KEY",
	"tavily_api_key": "GOCLAW_TAVILY_API_KEY",
}

func (c *Config) applyFile(path string, errs *problems) {
	root, err := parseFile(path)
	if err != nil {
		errs.add("--config or %s: %v", configVariable, err)
		return
	}
	settings := slices.DeleteFunc(c.settings(), setting.isSecret)
	keys := make([]string, len(settings))
	for i, s := range settings {
		keys[i] = s.key
	}
	seen := map[string]bool{}
	walk(root, "", func(key string, value hujson.Value) {
		index := slices.Index(keys, key)
		variable, secret := secretKeys[key[strings.LastIndex(key, ".")+1:]]
		switch {
		case secret:
			errs.add("%s: %q is a secret, which the config file may not hold: use %s", path, key, variable)
		case index < 0 && key != serversKey:
			errs.add("%s: %q is not a known key (the nearest is %q)", path, key, nearest(key, append(keys, serversKey)))
		case seen[key]:
			errs.add("%s: %q appears twice", path, key)
		case key == serversKey:
			c.applyServers(path, value, errs)
		default:
			if err := applyValue(settings[index], value); err != nil {
				errs.add("%s: %q %v", path, key, err)
			}
		}
		seen[key] = true
	})
}

func parseFile(path string) (*hujson.Object, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := text.ParseCommentedJSON(path, file)
	if err != nil {
		return nil, err
	}
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New(path + " must hold one JSON object")
	}
	return object, nil
}

// walk calls visit with the dotted key of every value that is not an object. The object under
// serversKey is visited whole.
func walk(object *hujson.Object, prefix string, visit func(key string, value hujson.Value)) {
	for _, member := range object.Members {
		key := prefix + member.Name.Value.(hujson.Literal).String()
		if inner, ok := member.Value.Value.(*hujson.Object); ok && key != serversKey {
			walk(inner, key+".", visit)
		} else {
			visit(key, member.Value)
		}
	}
}

// applyValue converts a JSON value to the text that its environment variable would hold, so that
// one parser validates both forms of a setting.
func applyValue(s setting, value hujson.Value) error {
	items := []hujson.Value{value}
	if array, ok := value.Value.(*hujson.Array); ok {
		items = array.Elements
	}
	var words []string
	for _, item := range items {
		literal, ok := item.Value.(hujson.Literal)
		if !ok {
			return errors.New("must not hold nested lists or objects")
		}
		if literal.Kind() != 'n' {
			words = append(words, strings.TrimSpace(literal.String()))
		}
	}
	if joined := strings.Join(words, ","); joined != "" {
		return s.set(joined)
	}
	return nil
}
