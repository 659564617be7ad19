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

// buckets reach from a search to a long turn, in seconds.
var buckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30, 120}

// Metrics is one runtime's counters.
type Metrics struct {
	registry *prometheus.Registry
	add      promauto.Factory
	isTool   func(name string) bool

	inFlight         prometheus.Gauge
	requests, calls  *prometheus.CounterVec
	answering, works *prometheus.HistogramVec
}

// NewMetrics returns counters at zero. isTool knows the tools that are built in.
func NewMetrics(version string, isTool func(name string) bool) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{
		Name: "dewee_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	return &Metrics{
		registry: registry, add: add, isTool: isTool,
		inFlight: add.NewGauge(prometheus.GaugeOpts{
			Name: "dewee_http_requests_in_flight", Help: "Requests being answered, open streams included.",
		}),
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "dewee_http_requests_total", Help: "Requests answered.",
		}, []string{"surface", "code"}),
		answering: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dewee_http_request_duration_seconds", Help: "Time to the end of an answer, or to the start of an event stream.", Buckets: buckets,
		}, []string{"surface"}),
		calls: add.NewCounterVec(prometheus.CounterOpts{
			Name: "dewee_calls_total", Help: "Calls, runs, turns and refusals whose traces were stored.",
		}, []string{"channel", "tool", "status"}),
		works: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dewee_call_duration_seconds", Help: "Duration of the calls, runs and turns that were not refused.", Buckets: buckets,
		}, []string{"channel", "tool"}),
	}
}

// Handler serves the metrics to whoever reaches it.
func (m *Metrics) Handler() http.Handler {
	// A compressor would hold more memory than the whole page takes.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// Gauge adds a level that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() float64) {
	m.add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// Up adds a level that is 1 while something works, and else 0.
func (m *Metrics) Up(name, help string, works func() bool) {
	m.Gauge(name, help, func() float64 {
		if works() {
			return 1
		}
		return 0
	})
}

// Counter adds a total that is read at each scrape.
func (m *Metrics) Counter(name, help string, read func() float64) {
	m.add.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read)
}

// Arrived counts a request as in flight, until Answered.
func (m *Metrics) Arrived() { m.inFlight.Inc() }

// Answered counts a request that has ended. surface must be a constant.
func (m *Metrics) Answered(surface string, status int, took time.Duration) {
	m.inFlight.Dec()
	m.requests.WithLabelValues(surface, strconv.Itoa(status)).Inc()
	m.answering.WithLabelValues(surface).Observe(took.Seconds())
}

// Count counts ended traces. It runs on their batches, so it costs a call nothing.
func (m *Metrics) Count(ended []*trace.Trace) {
	for _, t := range ended {
		tool := "other"
		if m.isTool(t.Name) {
			tool = t.Name
		}
		m.calls.WithLabelValues(t.Channel, tool, string(t.Status)).Add(float64(t.Attempts))
		if t.Status != trace.Refused {
			m.works.WithLabelValues(t.Channel, tool).Observe(t.Duration.Std().Seconds())
		}
	}
}
