package config

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// GatewayTokenFile is the file in the data directory that holds a generated gateway token.
const GatewayTokenFile = "gateway-token"

// An instanceSecret is generated automatically with SQLite. With PostgreSQL the operator must set
// it, because every replica needs the same value.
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

// Prepare creates an SQLite instance's data directory. If the gateway token or the encryption key is not set,
// it is read from a file there, which is generated if missing. Processes that race get the same secrets.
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
	var errs problems
	c.checkTokensDiffer(&errs)
	return errs.err()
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
	// A mounted volume may belong to another user, in which case its mode cannot be changed.
	if err := os.Chmod(dir, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// generateOnce writes a random secret to path unless the file exists. It hard-links a complete
// temporary file into place, so a racing process can neither read half a secret nor replace one.
func generateOnce(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), ".secret-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if err := os.Link(tmp.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
