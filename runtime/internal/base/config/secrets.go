package config

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// GatewayTokenFile is where in the data directory a generated gateway token is kept.
const GatewayTokenFile = "gateway-token"

// An instanceSecret is generated with SQLite, and required with PostgreSQL,
// where every replica must have the same one.
type instanceSecret struct {
	variable string
	file     string
	field    *string
}

func (c *Config) instanceSecrets() []instanceSecret {
	return []instanceSecret{
		{"GOCLAW_GATEWAY_TOKEN", GatewayTokenFile, &c.GatewayToken},
		{"GOCLAW_ENCRYPTION_KEY", "encryption-key", &c.EncryptionKey},
	}
}

// Prepare makes an SQLite instance ready to start: it creates the data
// directory, and fills in the secrets that were not set from files there,
// generating them the first time. Processes that race get the same secrets.
func (c *Config) Prepare() error {
	if c.StorageBackend == Postgres {
		return nil
	}
	if err := makePrivateDir(c.DataDir); err != nil {
		return fmt.Errorf("GOCLAW_DATA_DIR cannot be used: %w", err)
	}
	for _, secret := range c.instanceSecrets() {
		if *secret.field != "" {
			continue
		}
		path := filepath.Join(c.DataDir, secret.file)
		if err := generateOnce(path); err != nil {
			return fmt.Errorf("GOCLAW_DATA_DIR cannot be used: %w", err)
		}
		value, err := readSecret(path)
		if err == nil {
			err = token(secret.field)(value)
		}
		if err != nil {
			return fmt.Errorf("%s cannot be used (%w): restore it or set %s", path, err, secret.variable)
		}
	}
	var found problems
	c.checkTokensDiffer(&found)
	return found.err()
}

func makePrivateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("%s is shared between users; name a folder inside it", dir)
	}
	// A mounted volume may belong to another user, who then decides its mode.
	if err := os.Chmod(dir, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// generateOnce links a finished file into place, which fails if another
// process was first, so nobody reads half a secret or replaces one.
func generateOnce(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".secret-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
