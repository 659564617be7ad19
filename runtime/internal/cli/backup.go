package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/backup"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

const (
	passphraseVariable = "DEWEE_BACKUP_PASSPHRASE"
	passphraseUsage    = "read the passphrase from this `file`, or - for standard input (default $" + passphraseVariable + ", then ask)"
)

func (in *invocation) backup() *cobra.Command {
	var passphraseFile string
	cmd := in.verb("backup [FILE]", "Save the whole instance, sealed with a passphrase", func(ctx context.Context, c *client.Client, args []string) error {
		path := cmp.Or(nameFromEither(args, ""), time.Now().UTC().Format("dewee-20060102-150405.age"))
		if path == "-" && isTerminal(in.Stdout) {
			return fault.Invalid("name a file, such as dewee.age")
		}
		if _, err := os.Lstat(path); path != "-" && err == nil {
			return fault.Conflict("%s exists; name a new file", path)
		}
		passphrase, err := in.backupPassphrase(ctx, passphraseFile, true)
		if err != nil {
			return err
		}
		if path == "-" {
			return fetchBackup(ctx, c, passphrase, in.Stdout)
		}
		if err := writeWhole(path, func(file io.Writer) error { return fetchBackup(ctx, c, passphrase, file) }); err != nil {
			return err
		}
		return in.print(map[string]string{"file": path}, "Saved and checked "+path+". Only its passphrase opens it.\n")
	})
	cmd.Flags().StringVar(&passphraseFile, "passphrase-file", "", passphraseUsage)
	return cmd
}

// backupPassphrase asks twice for a new one, since a slip would seal the backup for good.
func (in *invocation) backupPassphrase(ctx context.Context, file string, isNew bool) (string, error) {
	if file == "" && variable(passphraseVariable) != "" {
		return variable(passphraseVariable), nil
	}
	if file == "" && !isTerminal(in.Stdin) {
		return "", fault.Invalid("no passphrase: pass --passphrase-file, or set %s", passphraseVariable)
	}
	file = cmp.Or(file, "-")
	passphrase, err := in.passphrase(ctx, file)
	if err != nil || !isNew || file != "-" || !isTerminal(in.Stdin) {
		return passphrase, err
	}
	again, err := in.readSecret(ctx, "passphrase again")
	if err == nil && again != passphrase {
		err = fault.Invalid("the two passphrases differ")
	}
	return passphrase, err
}

// fetchBackup opens the backup as it passes, so that success means one that is whole.
func fetchBackup(ctx context.Context, c *client.Client, passphrase string, out io.Writer) error {
	reply, err := c.Backup(ctx, api.PassphraseRequest{Passphrase: passphrase})
	if err != nil {
		return err
	}
	defer reply.Close()
	passing, arrived := io.Pipe()
	checked := make(chan error, 1)
	go func() {
		err := backup.Verify(ctx, passing, passphrase)
		passing.CloseWithError(err)
		checked <- err
	}()
	_, err = io.Copy(io.MultiWriter(out, arrived), reply)
	arrived.Close()
	if err := cmp.Or(err, <-checked, ctx.Err()); err != nil {
		return fmt.Errorf("the backup did not finish: %w", err)
	}
	return nil
}

func (in *invocation) restore() *cobra.Command {
	var passphraseFile string
	cmd := in.verb("restore FILE", "Fill a new instance from a backup", func(ctx context.Context, c *client.Client, args []string) error {
		if args[0] == "-" && passphraseFile == "-" {
			return fault.Invalid("standard input cannot be both the backup and its passphrase; set %s", passphraseVariable)
		}
		if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
			return fault.Invalid("%s is a folder; name the backup's file", args[0])
		}
		file, err := in.openInput(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		passphrase, err := in.backupPassphrase(ctx, passphraseFile, false)
		if err != nil {
			return err
		}
		restored, err := c.Restore(ctx, passphrase, file)
		if err != nil {
			return err
		}
		return in.print(restored, fmt.Sprintf("Restored the backup of %s. Workspaces: %d. Documents: %d.\n",
			moment(restored.CreatedAt), restored.Rows["tenants"], restored.Rows["memory_documents"]))
	})
	cmd.Flags().StringVar(&passphraseFile, "passphrase-file", "", passphraseUsage)
	return cmd
}
