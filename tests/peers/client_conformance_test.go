package peers

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const noQuestions = "it needs an answer to an elicitation, which the client does not declare: nobody is there to ask"

// The scenarios of extensions (client credentials, enterprise authorization, DPoP,
// workload identity, skills) belong to no version and do not run: the client
// declares no extension.
var excludedAsClient = exclusions{
	"auth/2025-03-26-oauth-endpoint-fallback": "with no metadata an issuer cannot declare PKCE, and since 2025-11-25 a client must then refuse",

	"elicitation-sep1034-client-defaults":                                noQuestions,
	"request-metadata:sep-2575-client-declares-elicitation-capability":   noQuestions,
	"sep-2322-client-request-state:sep-2322-client-request-state-echoed": noQuestions,
	"sep-2322-client-request-state:sep-2322-client-jsonrpc-id-different": noQuestions,
	"sep-2322-client-request-state:sep-2322-client-no-state-omitted":     noQuestions,
	"request-metadata:sep-2575-client-declares-roots-capability":         "the client declares no roots",
	"request-metadata:sep-2575-client-declares-sampling-capability":      "the client declares no sampling",

	"http-standard-headers:sep-2243-client-includes-standard-headers:SKIPPED": "the client asks for no resources or prompts, and sends a 2026 server no initialize",
}

// stops lists the scenarios in which the client must refuse, with text from the expected error. The
// suite alone would also pass a client that failed for another reason.
var stops = map[string]string{
	"auth/resource-mismatch":        "which is not its URL",
	"auth/metadata-issuer-mismatch": "cannot be trusted",
	"auth/iss-supported-missing":    "lacks the iss parameter",
	"auth/iss-wrong-issuer":         "the iss parameter of the answer",
	"auth/iss-unexpected":           "the iss parameter of the answer",
	"auth/iss-normalized":           "the iss parameter of the answer",
	"auth/scope-retry-limit":        "in vain",

	"auth/2025-03-26-oauth-endpoint-fallback": "publishes no authorization server metadata",
	"sep-2322-client-request-state":           "wants more input",
	"json-schema-ref-no-deref":                "Method not found", // its server lists a tool, but takes no call
}

// TestClientConformance runs the suite's client scenarios, in which the suite acts as external
// servers for the built runtime.
func TestClientConformance(t *testing.T) {
	sandboxed(t, func(t *testing.T, box sandbox) {
		instance := harness.Start(t, harness.Options{Env: harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "localhost,127.0.0.1"}})
		listing := box.command(t, suite, "list", "--client").MustRun(t)
		used := map[string]bool{}
		for _, era := range []harness.Era{"2025-03-26", harness.Era2025, harness.Era2026} {
			t.Run(string(era), func(t *testing.T) {
				// The suite runs its command in a shell, so the paths are passed in variables. It starts all scenarios
				// at once, and flock runs the clients one at a time so that they do not starve the suite's servers.
				run := box.command(t, suite, "client", "--command", `flock turn "$NODE" "$ADMIN"`, "--suite", "all", "--spec-version", string(era), "--timeout", "240000", "--output-dir", ".")
				run.Env = run.Env.With(instance.CLI().Env).With(harness.Env{"NODE": box.node, "ADMIN": filepath.Join(peersDir(), "admin.js")})
				output := run.Run(t) // ignore the exit code, which counts excluded checks too
				passed, scenarios := 0, scenariosOf(t, listing, era)
				for _, scenario := range scenarios {
					checks := readChecks(t, run.Dir, scenario)
					if len(checks) == 0 {
						t.Fatalf("%s left no checks:\n%s%s", scenario, output.Stdout, output.Stderr)
					}
					passed += excludedAsClient.judge(t, scenario, checks, used)
					said, err := os.ReadFile(resultFiles(run.Dir, scenario, "stdout.txt")[0])
					if want := cmp.Or(stops[scenario], "done\n"); err != nil || !strings.Contains(string(said), want) {
						t.Errorf("%s ended with %q, want %q (%v)", scenario, said, want, err)
					}
				}
				t.Logf("%d checks passed in %d scenarios", passed, len(scenarios))
			})
		}
		excludedAsClient.requireUsed(t, used)
	})
}
