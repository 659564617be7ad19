package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/check"
	"github.com/dewee-mcp/dewee/runtime/internal/server/clientconfig"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

const (
	maxCAFileBytes = 4 << 20
	// maxEvidence is how many requests are printed under a finding. --json lists them all.
	maxEvidence = 3
)

func (inv *invocation) check() *cobra.Command {
	var caFile string
	cmd := inv.command("check URL", "Probe an instance from outside, and report what it exposes", func(ctx context.Context, args []string) error {
		target, err := inv.checkTarget(args[0], caFile)
		if err != nil {
			return err
		}
		report := check.Run(ctx, target)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := inv.print(report, formatReport(report)); err != nil || report.OK {
			return err
		}
		return errReported
	})
	cmd.Long = cmd.Short + `.

URL is the instance's origin, or its MCP endpoint. With a key in DEWEE_MCP_TOKEN, the check
also makes a tool call and opens an event stream. The exit code is 1 if anything fails.`
	cmd.Flags().StringVar(&caFile, "ca-file", "", "trust the certificates in this PEM `file` instead of the system's")
	return cmd
}

// checkTarget builds what to check from the command line. It never falls back to DEWEE_API_KEY or
// the gateway token, because the URL may be a server that must not see them.
func (inv *invocation) checkTarget(raw, caFile string) (target check.Target, err error) {
	target = check.Target{Token: cmp.Or(strings.TrimSpace(inv.token), getenv(clientconfig.TokenVariable)), Version: inv.Version}
	if target.Origin, target.Agent, err = parseCheckURL(raw); err != nil {
		return target, err
	}
	if caFile != "" {
		if target.Roots, err = readCAFile(caFile); err != nil {
			return target, err
		}
	}
	return target, text.CheckLine(clientconfig.TokenVariable, target.Token, 4096)
}

// parseCheckURL takes an origin, or the URL that an MCP client was given.
func parseCheckURL(raw string) (origin *url.URL, agent string, err error) {
	address, query, _ := strings.Cut(strings.TrimSpace(raw), "?")
	address = strings.TrimRight(address, "/")
	for _, path := range []string{mcpserver.Path, mcpserver.LegacyPath} {
		if before, ok := strings.CutSuffix(address, path); ok && !strings.HasSuffix(before, "/") {
			address = before
			break
		}
	}
	canonical, err := config.ParseOrigin(address)
	if err != nil {
		return nil, "", fault.Invalid("URL must be an origin such as https://mcp.example.com, with no path but %s", mcpserver.Path)
	}
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return nil, "", fault.Invalid("the query of URL is malformed")
	}
	origin, err = url.Parse(canonical)
	return origin, parameters.Get("agent"), err
}

func readCAFile(path string) (*x509.CertPool, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Invalid("--ca-file: %v", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCAFileBytes+1))
	if err != nil {
		return nil, fault.Invalid("--ca-file: %v", err)
	}
	if len(data) > maxCAFileBytes {
		return nil, fault.TooLarge("--ca-file: %s is larger than %d MiB", path, maxCAFileBytes>>20)
	}
	pem, err := text.Decode(path, data)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM([]byte(pem)) {
		return nil, fault.Invalid("--ca-file: %s holds no PEM certificate, which begins with -----BEGIN CERTIFICATE-----", path)
	}
	return roots, nil
}

// formatReport formats a table of the checks, followed by advice on what to change.
func formatReport(report check.Report) string {
	var out strings.Builder
	out.WriteString(table(report.Checks, func(r check.Result) []field {
		return []field{{"check", r.Name}, {"status", string(r.Status)}, {"detail", r.Detail}}
	}))
	counts := map[check.Status]int{}
	for _, r := range report.Checks {
		counts[r.Status]++
		if r.Advice == "" {
			continue
		}
		fmt.Fprintf(&out, "\n%s %s: %s\n", strings.ToUpper(string(r.Status)), r.Name, r.Advice)
		for _, request := range r.Evidence[:min(len(r.Evidence), maxEvidence)] {
			fmt.Fprintf(&out, "  %s\n", escapeControls(request, ""))
		}
		if more := len(r.Evidence) - maxEvidence; more > 0 {
			fmt.Fprintf(&out, "  and %d more, which --json lists\n", more)
		}
	}
	fmt.Fprintf(&out, "\n%s: %d passed, %d failed, %d warned, %d skipped\n",
		report.URL, counts[check.Pass], counts[check.Fail], counts[check.Warn], counts[check.Skip])
	return out.String()
}
