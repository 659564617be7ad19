package observe

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "b7ad6b7169203331"
	sampled     = "00-" + callerTrace + "-" + callerSpan + "-01"
)

var onLoopback = harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1"}

func exported(t *testing.T, collector *harness.Collector) (spans []*tracepb.Span) {
	t.Helper()
	for _, batch := range collector.Batches() {
		var request collectorpb.ExportTraceServiceRequest
		if err := proto.Unmarshal(batch, &request); err != nil {
			t.Fatal(err)
		}
		for _, service := range request.GetResourceSpans() {
			for _, scope := range service.GetScopeSpans() {
				spans = append(spans, scope.GetSpans()...)
			}
		}
	}
	return spans
}

func attribute(span *tracepb.Span, key string) string {
	for _, pair := range span.GetAttributes() {
		if pair.GetKey() == key {
			return pair.GetValue().GetStringValue()
		}
	}
	return ""
}

func addProvider(admin harness.Client, name string, model *modeltest.Model) {
	admin.Post("/v1/providers", object{"name": name, "base_url": model.BaseURL, "api_key": "test-key"}).OK()
}

func TestTracesAreExportedUnderTheirCallers(t *testing.T) {
	t.Parallel()
	for name, postgres := range map[string]bool{"sqlite": false, "postgres": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			collector := harness.StartCollector(t, "key")
			in := harness.Start(t, harness.Options{Postgres: postgres, Env: collector.Env("key").With(onLoopback)})
			addProvider(in.Operator(), "local", modeltest.Start(t, func(modeltest.Request) modeltest.Reply { return modeltest.Say("private answer") }))
			in.Operator().Do(http.MethodPut, "/v1/default-models", object{"models": []string{"local/small"}}).OK()
			in.Operator().PutDocument("default", harness.Document{Path: "private.md", Content: "private words"})

			caller := reader(in)
			search(caller.With(requestID, "child").With("Traceparent", sampled)).OK()
			search(caller.With(requestID, "unsampled").With("Traceparent", strings.TrimSuffix(sampled, "1")+"0")).OK()
			caller.With(requestID, "refused").MCP(harness.Era2026).Call("private_name", nil)
			member := in.Client().As(in.Operator().CreateKey("ada@example.test", "operator.write").Secret)
			member.With(requestID, "turn").With("Traceparent", sampled).Post("/v1/agents/default/turns", object{"message": "private question"}).OK()
			harness.Eventually(t, "the turn is exported", func() bool { return len(exported(t, collector)) >= 4 })
			search(caller.With(requestID, "root").With("Traceparent", "00-broken")).OK()
			in.Stop() // stopping flushes the last batch

			spans, byRequest := exported(t, collector), map[string]*tracepb.Span{}
			for _, span := range spans {
				byRequest[attribute(span, "dewee.request_id")] = span
				if len(span.GetSpanId()) != 8 || span.GetEndTimeUnixNano() < span.GetStartTimeUnixNano() {
					t.Errorf("malformed: %v", span)
				}
			}
			ownID := func(request string) string {
				return strings.ReplaceAll(attribute(byRequest[request], "dewee.trace_id"), "-", "")
			}
			for request, want := range map[string][3]string{
				"child":   {"memory_search", callerTrace, callerSpan},
				"root":    {"memory_search", ownID("root"), ""},
				"refused": {"refused", ownID("refused"), ""},
				"turn":    {"turn:default", callerTrace, callerSpan},
				"":        {"local/small", callerTrace, hex.EncodeToString(byRequest["turn"].GetSpanId())},
			} {
				span := byRequest[request]
				if got := [3]string{span.GetName(), hex.EncodeToString(span.GetTraceId()), hex.EncodeToString(span.GetParentSpanId())}; got != want {
					t.Errorf("the span of %q is %v, want %v", request, got, want)
				}
			}
			if all := bytes.Join(collector.Batches(), nil); len(spans) != 5 || bytes.Contains(all, []byte("private")) || bytes.Contains(all, []byte("example.test")) {
				t.Errorf("want 5 spans with no private text, got %v", spans)
			}
		})
	}
}

// The test makes more calls than the export queue holds, so a call that waited for room would hang.
func TestASilentCollectorHoldsUpNoCall(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer silent.Close()
	defer close(release)
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.RaisedLimits().With(harness.Env{
		"OTEL_EXPORTER_OTLP_ENDPOINT": silent.URL, "OTEL_EXPORTER_OTLP_TIMEOUT": "600000",
	})})
	const calls = 9300
	caller := reader(in)
	for range calls {
		search(caller).OK()
	}
	harness.Eventually(t, "every trace is stored, and some are dropped from the export", func() bool {
		found := scrape(t, in)
		return found.sum("dewee_calls_total") == calls && found.sum("dewee_otlp_traces_dropped_total") > 0
	})
	in.Stop()
}

func TestABusyCollectorIsAskedAgain(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tries.Add(1) == 1 || r.URL.Path != "/own/" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer busy.Close()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": busy.URL + "/own/"}})
	search(reader(in)).OK()
	harness.Eventually(t, "the trace is sent", func() bool { return scrape(t, in).sum("dewee_otlp_traces_sent_total") == 1 })
}
