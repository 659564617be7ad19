// Package observe tests what an operator sees of a running instance: metrics,
// logs, exported traces and `dewee doctor`.
package observe

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

func search(c harness.Client) *harness.Response {
	return c.MCP(harness.Era2026).Call("memory_search", object{"query": "private words"})
}

func reader(in *harness.Instance) harness.Client {
	return in.Client().As(in.Operator().ReadKey().Secret)
}

type families map[string]*dto.MetricFamily

// scrape reads the first runtime's metrics with Prometheus's parser.
func scrape(t *testing.T, in *harness.Instance) families {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	found, err := parser.TextToMetricFamilies(strings.NewReader(in.Operator().At(in.Runtimes[0].URL).Get("/metrics").OK().Body))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// sum adds up the series that have all of these labels, each written name=value.
func (f families) sum(name string, labels ...string) (total float64) {
	for _, series := range f[name].GetMetric() {
		matched := 0
		for _, label := range series.GetLabel() {
			if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
				matched++
			}
		}
		if matched == len(labels) {
			total += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return total
}

func TestMetricsAreForTheOperatorAlone(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split})
	in.Operator().Get("/metrics").Want(http.StatusNotFound)
	runtime := in.Client().At(in.Runtimes[0].URL)
	runtime.Get("/metrics").Want(http.StatusUnauthorized)
	runtime.As(in.Operator().CreateKey("ada@example.test", "operator.admin").Secret).Get("/metrics").Want(http.StatusUnauthorized)
	runtime.As(in.Token).Get("/metrics").OK()
}

func TestMetricsCountCallsUnderBoundedLabels(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.RaisedLimits()})
	caller := reader(in)
	for i := range 20 {
		search(caller).OK()
		invented := fmt.Sprint("invented", i)
		caller.MCP(harness.Era2026).Call(invented, nil)
		caller.Get("/" + invented)
		caller.Do(strings.ToUpper(invented), "/v1/"+invented, nil)
	}
	search(in.Client()).Want(http.StatusUnauthorized)

	harness.Eventually(t, "the calls are counted", func() bool { return scrape(t, in).sum("dewee_calls_total") >= 40 })
	found := scrape(t, in) // the previous scrape may have read other metrics before the calls were counted
	for series, want := range map[string]float64{
		"dewee_calls_total channel=mcp_public tool=memory_search status=completed": 20,
		"dewee_calls_total tool=other status=refused":                              20,
		"dewee_call_duration_seconds":                                              20,
		"dewee_http_requests_total surface=mcp_public code=401":                    1,
		"dewee_http_requests_total surface=other code=404":                         20,
		"dewee_http_request_duration_seconds surface=mcp_public":                   41,
		"dewee_database_up": 1,
	} {
		words := strings.Fields(series)
		if got := found.sum(words[0], words[1:]...); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	if page := strings.ToLower(in.Operator().Get("/metrics").Body); strings.Contains(page, "invented") || strings.Contains(page, "example.test") {
		t.Errorf("a caller's text is in a label:\n%s", page)
	}
}
