package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// awaitInput gives up when ctx ends, which a read from a terminal does not heed.
func awaitInput[T any](ctx context.Context, read func() (T, error)) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	var got T
	done := make(chan error, 1)
	go func() {
		var err error
		got, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		return got, err
	}
}

// confirm asks at a terminal. Anywhere else, the answer is no.
func (in *invocation) confirm(ctx context.Context, question string) (bool, error) {
	if !isTerminal(in.Stdin) {
		return false, nil
	}
	fmt.Fprint(in.Stderr, question, " [y/N] ")
	return awaitInput(ctx, func() (bool, error) {
		answer, _ := bufio.NewReader(in.Stdin).ReadString('\n') // the end of input is no
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))), nil
	})
}

// readSecret asks without echo at a terminal, and otherwise reads all of standard input.
func (in *invocation) readSecret(ctx context.Context, what string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(in.Stdin, 1<<20)) }
	if isTerminal(in.Stdin) {
		terminal := int(in.Stdin.(*os.File).Fd())
		before, err := term.GetState(terminal)
		if err != nil {
			return "", err
		}
		defer term.Restore(terminal, before) //nolint:errcheck // for a read that is given up, and so leaves the echo off
		fmt.Fprintf(in.Stderr, "Enter the %s: ", what)
		defer fmt.Fprintln(in.Stderr)
		read = func() ([]byte, error) { return term.ReadPassword(terminal) }
	}
	typed, err := awaitInput(ctx, read)
	if err != nil {
		return "", err
	}
	return secretIn("standard input", what, typed)
}

func secretIn(source, what string, file []byte) (string, error) {
	secret, err := text.Decode("the "+what, file)
	if secret = strings.TrimSpace(secret); err == nil && secret == "" {
		err = fault.Invalid("%s holds no %s", source, what)
	}
	return secret, err
}

// passphrase reads one from a file, or asks for it if the path is "-". No path gives none.
func (in *invocation) passphrase(ctx context.Context, path string) (string, error) {
	switch path {
	case "":
		return "", nil
	case "-":
		return in.readSecret(ctx, "passphrase")
	}
	file, err := in.readInput(path, 1<<20)
	if err != nil {
		return "", err
	}
	return secretIn(path, "passphrase", file)
}

// openInput opens a file, or standard input for "-".
func (in *invocation) openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(in.Stdin), nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound("there is no file at %s", path)
	} else if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	return file, nil
}

// readInput reads a file, or standard input for "-".
func (in *invocation) readInput(path string, limit int) ([]byte, error) {
	source, err := in.openInput(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	switch {
	case err != nil:
		return nil, fault.Invalid("%v", err)
	case len(content) > limit:
		return nil, fault.TooLarge("%s is larger than %d MiB", path, limit>>20)
	}
	return content, nil
}

// readText reads the named file, or standard input if the name is empty or "-".
func (in *invocation) readText(name string, limit int) (string, error) {
	if name == "" && isTerminal(in.Stdin) {
		return "", fault.Invalid("name a file, or pipe the text in")
	}
	piped := name == "" || name == "-"
	source, err := in.openInput(cmp.Or(name, "-"))
	if err != nil {
		return "", err
	}
	defer source.Close()
	if piped {
		name = "standard input"
	}
	content, err := folder.ReadText(source, limit)
	switch {
	case err != nil:
		return "", fault.Invalid("%s: %v", name, err)
	case content == "" && piped:
		// More likely a failed command upstream than a wish to blank the document.
		return "", fault.Invalid("standard input is empty")
	}
	return content, nil
}
