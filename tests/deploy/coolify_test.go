package deploy

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func installCoolify(t *testing.T, _ string) deployment {
	t.Helper()
	file, generated, port := inRepository("templates/coolify/compose.yaml"), harness.Env{}, ""
	// Coolify generates nothing for a password whose name has a further underscore.
	password, routed := regexp.MustCompile(`^SERVICE_PASSWORD_64_[A-Z]+$`), regexp.MustCompile(`^SERVICE_URL_GATEWAY_(\d+)$`)
	for _, name := range regexp.MustCompile(`SERVICE_\w+`).FindAllString(read(t, file), -1) {
		switch {
		case password.MatchString(name):
			generated[name] = randomHex()
		case routed.MatchString(name):
			port = routed.FindStringSubmatch(name)[1]
			generated[name] = "https://" + exampleDomain + ":" + port
		case name == "SERVICE_URL_GATEWAY":
			generated[name] = "https://" + exampleDomain
		default:
			t.Fatalf("Coolify would not generate %s", name)
		}
	}
	return func(settings harness.Env) stack {
		checkout := t.TempDir()
		write(t, filepath.Join(checkout, ".env"), envFile(generated.With(settings)))
		project := mustLoadProject(t, checkout, file)
		assert.Equal(t, "the build's context", project.Services["gateway"].Build.Context, checkout)
		assert.Equal(t, "the number of published ports", len(project.Services["gateway"].Ports), 0)
		for name, service := range project.Services { // Coolify adds .env to each
			for variable, value := range generated.With(settings) {
				if service.Environment[variable] == nil {
					service.Environment[variable] = &value
				}
			}
			project.Services[name] = service
		}
		s := stackOf(t, project)
		s.gateway, s.publicURL, s.routedPort = afterEntrypoint(t, s.gateway), "https://"+exampleDomain, port
		s.platformReads = append(s.platformReads, "SERVICE_URL_GATEWAY_"+port)
		return s
	}
}

// afterEntrypoint returns the variables that remain after the gateway image's entry point has removed the secrets.
func afterEntrypoint(t *testing.T, container harness.Env) harness.Env {
	t.Helper()
	filter := harness.Command{Path: inRepository("compose/without-secrets"), Args: []string{"env"}, Env: container.With(harness.Env{"PATH": "/usr/bin:/bin"})}
	left := assignments(strings.Split(filter.MustRun(t), "\n"))
	delete(left, "PATH")
	return left
}

func TestTheEntrypointDropsOddVariablesToo(t *testing.T) {
	left := afterEntrypoint(t, harness.Env{"DEWEE_GATEWAY_CONSOLE": "a b*", "my.secret-key": "1", "PEM": "one\nDEWEE_GATEWAY_TLS=two"})
	assert.Equal(t, "what is left", envFile(left), "DEWEE_GATEWAY_CONSOLE=a b*\n")
}
