package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Collector is a fake OpenTelemetry collector that accepts OTLP over HTTP.
type Collector struct {
	URL string

	mu      sync.Mutex
	batches [][]byte
}

// StartCollector starts a collector that accepts trace batches sent with this bearer token.
func StartCollector(tb testing.TB, token string) *Collector {
	c := &Collector{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		switch authorization := r.Header.Get("Authorization"); {
		case authorization != "Bearer "+token:
			http.Error(w, "refused: "+authorization, http.StatusUnauthorized)
		case err != nil || r.Header.Get("Content-Type") != "application/x-protobuf":
			w.WriteHeader(http.StatusUnsupportedMediaType)
		default:
			c.mu.Lock()
			defer c.mu.Unlock()
			c.batches = append(c.batches, body)
		}
	})
	server := httptest.NewServer(routes)
	tb.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Env returns the settings that make an instance export to the collector with this token.
func (c *Collector) Env(token string) Env {
	return Env{"OTEL_EXPORTER_OTLP_ENDPOINT": c.URL, "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20" + token}
}

// Batches returns the request bodies accepted so far.
func (c *Collector) Batches() [][]byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.batches)
}
