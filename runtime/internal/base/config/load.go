package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/kelseyhightower/envconfig"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// Load reads the config file (at configPath, else at GOCLAW_CONFIG, else none)
// and the environment. It changes nothing on disk. Beside an error, cfg still
// holds the settings that were valid.
func Load(configPath string) (cfg Config, warnings []string, err error) {
	cfg = Default()
	cfg.StorageBackend = "" // follows the DSN unless it is set
	env, err := readEnvironment()
	if err != nil {
		return cfg, nil, err
	}
	var found problems
	if path := cmp.Or(configPath, env[configVariable]); path != "" {
		cfg.applyFile(path, &found)
		cfg.addSecretFile(path)
	}
	badFile := len(found) > 0
	for _, s := range cfg.settings() {
		if err := applyVariable(s, env); err != nil {
			found.add("%v", err)
		}
		cfg.addSecretFile(env[s.variable+fileSuffix])
	}
	cfg.finish(env, &found)
	if err = found.err(); badFile {
		err = fmt.Errorf("%w: %w", ErrFile, err)
	}
	return cfg, misspelledVariables(), err
}

// ErrFile is part of Load's error if any of the problems is in the config file.
var ErrFile = errors.New("bad config file")

type problems []string

func (p *problems) add(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

func (p problems) err() error {
	if len(p) == 0 {
		return nil
	}
	return fault.Invalid("%s", strings.Join(p, "; "))
}

// environment maps each known variable to its value, "" if unset or blank.
type environment map[string]string

// has reports whether a secret was given in either form, validly or not.
func (e environment) has(secret string) bool { return e[secret] != "" || e[secret+fileSuffix] != "" }

// readEnvironment takes every variable as a string, under its full name. Left
// to convert values, envconfig would stop at the first bad one and print it,
// read 010 as 8, and take an empty variable for a set one.
func readEnvironment() (environment, error) {
	names := Variables()
	fields := make([]reflect.StructField, len(names))
	for i, name := range names {
		fields[i] = reflect.StructField{Name: name, Type: reflect.TypeFor[string]()}
	}
	spec := reflect.New(reflect.StructOf(fields))
	if err := envconfig.Process("", spec.Interface()); err != nil {
		return nil, fmt.Errorf("read the environment: %w", err)
	}
	env := make(environment, len(names))
	for i, name := range names {
		env[name] = strings.TrimSpace(spec.Elem().Field(i).String())
	}
	return env, nil
}

func applyVariable(s setting, env environment) error {
	name, value := s.variable, env[s.variable]
	if path := env[name+fileSuffix]; path != "" {
		if value != "" {
			return fmt.Errorf("%s and %s are both set: keep one", name, name+fileSuffix)
		}
		name += fileSuffix
		var err error
		if value, err = readSecret(path); err != nil {
			return fmt.Errorf("%s names a file that cannot be used: %w", name, err)
		}
	}
	if value == "" {
		return nil
	}
	if err := s.set(value); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

func (c *Config) addSecretFile(path string) {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		c.SecretFiles = append(c.SecretFiles, absolute)
	}
}

// readSecret keeps the path out of its errors: it may be the secret itself,
// given to the wrong variable.
func readSecret(path string) (string, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	secret, err := text.Decode("it", file)
	if err != nil {
		return "", err
	}
	if secret = strings.TrimSpace(secret); secret == "" {
		return "", errors.New("it is empty")
	}
	return secret, nil
}

// finish settles and checks what depends on more than one setting.
func (c *Config) finish(env environment, found *problems) {
	hasDSN := env.has("GOCLAW_POSTGRES_DSN")
	switch {
	case c.StorageBackend == Postgres && !hasDSN:
		found.add("GOCLAW_POSTGRES_DSN is required, because GOCLAW_STORAGE_BACKEND is postgres")
	case c.StorageBackend == SQLite && hasDSN:
		found.add("GOCLAW_POSTGRES_DSN is set, but GOCLAW_STORAGE_BACKEND is sqlite: unset one")
	case hasDSN:
		c.StorageBackend = Postgres
	default:
		c.StorageBackend = SQLite
	}
	for _, secret := range c.instanceSecrets() {
		if c.StorageBackend == Postgres && !env.has(secret.variable) {
			found.add("%s is required with PostgreSQL (make one with `openssl rand -hex 32`)", secret.variable)
		}
	}
	if env.has("GOCLAW_MCP_SERVER_TOKEN") && c.ServerTenant == "" {
		found.add("GOCLAW_MCP_SERVER_TOKEN needs GOCLAW_MCP_SERVER_TENANT_ID, the id or slug of its workspace")
	}
	c.checkTokensDiffer(found)
	c.OIDC.check(env, found)
	c.Telemetry.check(found)

	dir, err := AbsolutePath(c.DataDir)
	if err != nil && c.StorageBackend == SQLite {
		found.add("GOCLAW_DATA_DIR must be set: %v", err)
	}
	c.DataDir = dir
}

func (c *Config) checkTokensDiffer(found *problems) {
	if c.ServerToken != "" && c.ServerToken == c.GatewayToken {
		found.add("GOCLAW_MCP_SERVER_TOKEN must differ from GOCLAW_GATEWAY_TOKEN")
	}
}

// AbsolutePath also expands a leading ~, which only a shell would have done.
func AbsolutePath(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return filepath.Abs(path)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, path[1:]), nil
}

// misspelledVariables warns of MCP settings that nothing reads, since a
// mistyped limit or switch would otherwise fail in silence.
func misspelledVariables() []string {
	known := Variables()
	var warnings []string
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "GOCLAW_MCP_") && value != "" && !slices.Contains(known, name) {
			warnings = append(warnings, fmt.Sprintf("%s is not a known setting; did you mean %s?", name, nearest(name, known)))
		}
	}
	slices.Sort(warnings)
	return warnings
}

func nearest(name string, known []string) string {
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}
