package telemetry

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// buckets, in seconds, range from a fast search to a long turn.
var buckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30, 120}

// Metrics holds one runtime's Prometheus metrics.
type Metrics struct {
	registry *prometheus.Registry
	factory  promauto.Factory
	isTool   func(name string) bool

	inFlight                      prometheus.Gauge
	requests, calls               *prometheus.CounterVec
	requestDuration, callDuration *prometheus.HistogramVec
}

// NewMetrics registers the metrics. isTool reports whether a name is a built-in tool; any other
// name is labelled "other".
func NewMetrics(version string, isTool func(name string) bool) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "dewee_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	return &Metrics{
		registry: registry, factory: factory, isTool: isTool,
		inFlight: factory.NewGauge(prometheus.GaugeOpts{
			Name: "dewee_http_requests_in_flight", Help: "Requests being answered, open streams included.",
		}),
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "dewee_http_requests_total", Help: "Requests answered.",
		}, []string{"surface", "code"}),
		requestDuration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dewee_http_request_duration_seconds", Help: "Time to the end of an answer, or to the start of an event stream.", Buckets: buckets,
		}, []string{"surface"}),
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "dewee_calls_total", Help: "Calls, runs, turns and refusals whose traces were stored.",
		}, []string{"channel", "tool", "status"}),
		callDuration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dewee_call_duration_seconds", Help: "Duration of the calls, runs and turns that were not refused.", Buckets: buckets,
		}, []string{"channel", "tool"}),
	}
}

// Handler serves the metrics, with no authentication.
func (m *Metrics) Handler() http.Handler {
	// A compressor would use more memory than the uncompressed page.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// Gauge registers a gauge whose value is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() float64) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// Up registers a gauge that is 1 while isUp returns true, and 0 otherwise.
func (m *Metrics) Up(name, help string, isUp func() bool) {
	m.Gauge(name, help, func() float64 {
		if isUp() {
			return 1
		}
		return 0
	})
}

// Counter registers a counter whose value is read at each scrape.
func (m *Metrics) Counter(name, help string, read func() float64) {
	m.factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read)
}

// RequestStarted counts a request as in flight, until RequestFinished.
func (m *Metrics) RequestStarted() { m.inFlight.Inc() }

// RequestFinished counts a finished request. surface becomes a label, so it must be a constant.
func (m *Metrics) RequestFinished(surface string, status int, elapsed time.Duration) {
	m.inFlight.Dec()
	m.requests.WithLabelValues(surface, strconv.Itoa(status)).Inc()
	m.requestDuration.WithLabelValues(surface).Observe(elapsed.Seconds())
}

// CountTraces updates the call metrics from ended traces. It runs on batches, off the request path.
func (m *Metrics) CountTraces(ended []*trace.Trace) {
	for _, t := range ended {
		tool := "other"
		if m.isTool(t.Name) {
			tool = t.Name
		}
		m.calls.WithLabelValues(t.Channel, tool, string(t.Status)).Add(float64(t.Attempts))
		if t.Status != trace.Refused {
			m.callDuration.WithLabelValues(t.Channel, tool).Observe(t.Duration.Std().Seconds())
		}
	}
}
