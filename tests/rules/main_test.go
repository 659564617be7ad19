// Package rules tests what Dewee promises from outside: the built programs,
// reached over HTTP as a client would reach them.
package rules

import (
	"flag"
	"slices"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	allowedOrigin = "https://app.example.test"
	serverToken   = "a-server-token-of-at-least-32-characters"
)

var (
	// product is `dewee up` as it ships, with raised limits.
	product = shared{options: harness.Options{Env: harness.RaisedLimits().With(harness.Env{
		"GOCLAW_ALLOWED_ORIGINS":      allowedOrigin,
		"GOCLAW_MCP_SERVER_TOKEN":     serverToken,
		"GOCLAW_MCP_SERVER_TENANT_ID": "default",
	})}}
	// withTestTools has the default limits, and test tools that wait, fail or are hidden.
	withTestTools = shared{options: harness.Options{TestTools: true}}
)

func TestMain(m *testing.M) {
	// Many of these tests wait for a deadline, so more can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	defer product.stop()
	defer withTestTools.stop()
	m.Run()
}

// shared is an instance that starts when a test first needs it, and lasts for the whole run. Each
// test uses its own workspace, so that tests do not interfere.
type shared struct {
	options harness.Options

	mu       sync.Mutex
	instance *harness.Instance
	cleanups []func()
}

func (s *shared) get(t *testing.T) *harness.Instance {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instance == nil {
		s.instance = harness.Start(outliving{t, s}, s.options)
	}
	return s.instance
}

func (s *shared) workspace(t *testing.T) workspace {
	t.Helper()
	return newWorkspace(t, s.get(t))
}

func (s *shared) stop() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// outliving is a testing.TB that delays its cleanups until the end of the run.
type outliving struct {
	testing.TB

	owner *shared
}

func (o outliving) Cleanup(cleanup func()) { o.owner.cleanups = append(o.owner.cleanups, cleanup) }
func (outliving) Failed() bool             { return false }
