package deploy

import (
	"context"
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// gatewayWithHosts describes a gateway that reads this file as /etc/hosts, in a mount namespace of its own.
func gatewayWithHosts(t *testing.T, hosts string, env harness.Env) harness.Command {
	t.Helper()
	args := []string{"--user", "--map-root-user", "--mount", "/bin/sh", "-c", `PATH=/usr/bin:/bin mount --bind "$0" /etc/hosts && exec "$@"`, hosts}
	probe := exec.Command("unshare", append(args, "true")...)
	if probe.Run() != nil {
		testenv.Missing(t, "a mount namespace", "use Linux with util-linux, and allow unprivileged user namespaces")
	}
	return harness.Command{Path: probe.Path, Args: append(args, harness.Gateway.Path(t)), Env: env}
}

func TestEveryAddressOfTheUpstreamsNameTakesCalls(t *testing.T) {
	port, front := freePort(t), testenv.FreeAddress(t)
	hosts := testenv.TempFile(t, "127.0.0.2 runtime\n")
	command := gatewayWithHosts(t, hosts, harness.Env{"DEWEE_GATEWAY_LISTEN": front, "DEWEE_GATEWAY_UPSTREAM": "runtime:" + port})

	// Each replica has its own public URL, so a response shows which replica sent it.
	token := randomHex()
	shared := harness.Env{"GOCLAW_POSTGRES_DSN": testenv.Postgres(t), "GOCLAW_GATEWAY_TOKEN": token, "GOCLAW_ENCRYPTION_KEY": randomHex(), "GOCLAW_PORT": port}
	replicas := map[string]*harness.Process{}
	for name, ip := range map[string]string{"first": "127.0.0.2", "second": "127.0.0.3"} {
		env := shared.With(harness.Env{"HOME": harness.TempDir(t), "GOCLAW_HOST": ip, "GOCLAW_PUBLIC_URL": "https://" + name + ".test"})
		replicas[name] = harness.NewProcess(t, harness.Command{Path: harness.Dewee.Path(t), Args: []string{"serve"}, Env: env}, "http://"+ip+":"+port)
		replicas[name].Start()
	}
	gateway := harness.NewProcess(t, command, "http://"+front)
	gateway.Start()

	operator := harness.NewClient(t, gateway.URL).As(token)
	answeredBy := func() string {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		response, err := http.DefaultClient.Do(operator.Request(http.MethodGet, "/v1/mcp/public/status", nil).WithContext(ctx))
		if err != nil {
			return "nobody"
		}
		defer response.Body.Close()
		var status struct{ URL string }
		assert.NoError(t, json.NewDecoder(response.Body).Decode(&status))
		name, _, _ := strings.Cut(strings.TrimPrefix(status.URL, "https://"), ".")
		return name
	}
	awaitShares := func(what string, first, second int) {
		t.Helper()
		harness.Eventually(t, what, func() bool {
			served := map[string]int{}
			for range 4 {
				served[answeredBy()]++
			}
			return served["first"] == first && served["second"] == second
		})
	}
	awaitShares("a lone runtime takes every call", 4, 0)
	write(t, hosts, "127.0.0.2 runtime\n127.0.0.3 runtime\n")
	awaitShares("a new replica takes half", 2, 2)

	replicas["first"].Signal(syscall.SIGSTOP)
	defer replicas["first"].Signal(syscall.SIGCONT)
	awaitShares("a frozen replica takes none", 0, 4)
	replicas["first"].Signal(syscall.SIGCONT)
	awaitShares("it takes half again", 2, 2)

	write(t, hosts, "127.0.0.3 runtime\n")
	awaitShares("a replica that has left the name takes none", 0, 4)
}
