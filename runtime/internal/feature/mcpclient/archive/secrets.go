package archive

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

// secretRecord is a line of secrets.age. It includes the server's unmasked URL and command line. An
// import compares them with servers.jsonl, which anyone can edit without the passphrase.
type secretRecord struct {
	Server  string   `json:"server_name"`
	URL     string   `json:"url,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	Issuer  string   `json:"oauth_issuer,omitempty"`

	mcpclient.Credentials

	Scoped       []mcpclient.ScopedCredentials `json:"credentials,omitempty"`
	ClientSecret string                        `json:"oauth_client_secret,omitempty"`
}

// extractSecrets removes every secret from bundle and returns them.
func extractSecrets(bundle *mcpclient.Bundle) secretRecord {
	record := secretRecord{Server: bundle.Name, URL: bundle.URL, Command: bundle.Command, Args: bundle.Args, Credentials: bundle.Credentials, Scoped: bundle.Scoped}
	bundle.Definition = bundle.Masked()
	bundle.Credentials, bundle.Scoped = mcpclient.Credentials{}, nil
	if bundle.OAuth != nil {
		bundle.OAuth = new(*bundle.OAuth)
		record.Issuer, record.ClientSecret, bundle.OAuth.ClientSecret = bundle.OAuth.Issuer, bundle.OAuth.ClientSecret, ""
	}
	return record
}

func (c *contents) restoreSecrets(ctx context.Context, sealed []byte, passphrase string) error {
	plain, err := unseal(ctx, sealed, passphrase)
	if err != nil {
		return err
	}
	records, err := readLines[secretRecord](secretsFile, plain, mcpclient.MaxServers)
	if err != nil {
		return err
	}
	for _, secrets := range records {
		bundle := c.findServer(secrets.Server)
		if bundle == nil {
			c.notes = append(c.notes, note{text.Truncate(secrets.Server, 100), "it is not in " + serversFile + ", so its secrets are not used"})
			continue
		}
		// Unmask the URL and arguments if servers.jsonl still has them as they were exported.
		sealedFor := mcpclient.Definition{URL: secrets.URL, Args: secrets.Args}
		if masked := sealedFor.Masked(); bundle.URL == masked.URL && slices.Equal(bundle.Args, masked.Args) {
			bundle.URL, bundle.Args = secrets.URL, secrets.Args
		}
		if got := extractSecrets(new(*bundle)); got.URL != secrets.URL || got.Command != secrets.Command || !slices.Equal(got.Args, secrets.Args) || got.Issuer != secrets.Issuer {
			c.notes = append(c.notes, note{bundle.Name, "it leads elsewhere than when it was exported, so enter its secrets again"})
			continue
		}
		bundle.Credentials, bundle.Scoped = secrets.Credentials, secrets.Scoped
		if bundle.OAuth != nil {
			bundle.OAuth.ClientSecret = secrets.ClientSecret
		}
	}
	return nil
}

func seal(ctx context.Context, plain fileWriter, passphrase string) (fileWriter, error) {
	var sealed bytes.Buffer
	writer, err := secret.SealStream(ctx, &sealed, passphrase)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(plain(writer), writer.Close())
	return bytesWriter(sealed.Bytes()), err
}

// CodePassphraseRequired is the error code for a sealed export that is imported without a passphrase.
const CodePassphraseRequired = "passphrase_required"

func unseal(ctx context.Context, sealed []byte, passphrase string) ([]byte, error) {
	if passphrase == "" {
		return nil, fault.New(fault.KindInvalid, CodePassphraseRequired, "this export has sealed secrets; give its passphrase, or skip the secrets")
	}
	reader, err := secret.OpenStream(ctx, bytes.NewReader(sealed), passphrase)
	opened := bytes.NewBuffer(make([]byte, 0, len(sealed)+bytes.MinRead))
	if err == nil {
		_, err = opened.ReadFrom(reader)
	}
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), fault.New(fault.KindInvalid, "wrong_passphrase", "the passphrase is wrong, or %s is damaged", secretsFile))
	}
	return opened.Bytes(), nil
}
