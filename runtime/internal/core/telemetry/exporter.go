package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

const (
	queueLength = 8192
	batchLength = 1024
	// closeTimeout is what a stopping runtime spends on the last traces.
	closeTimeout = 2 * time.Second
)

// retryable are the statuses after which the protocol allows another try.
var retryable = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// ExporterOptions say where traces go, and where their steps come from.
type ExporterOptions struct {
	config.Telemetry

	Outline func(context.Context, *trace.Trace) ([]trace.Span, error)
	Version string
	Logger  *slog.Logger
}

// Exporter sends the traces that it is offered, until Close.
type Exporter struct {
	options ExporterOptions
	client  *http.Client
	queue   chan *trace.Trace

	closing, closed chan struct{}
	abort           context.CancelFunc

	sent, dropped atomic.Int64
	failing       bool
}

// StartExporter returns a running exporter.
func StartExporter(options ExporterOptions) *Exporter {
	ctx, abort := context.WithCancel(context.Background())
	e := &Exporter{
		options: options, queue: make(chan *trace.Trace, queueLength),
		closing: make(chan struct{}), closed: make(chan struct{}), abort: abort,
		client: &http.Client{
			Timeout: time.Duration(options.TimeoutMS) * time.Millisecond,
			// A redirect would take the collector's credentials elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	go e.run(ctx)
	return e
}

// Offer queues ended traces, and never waits.
func (e *Exporter) Offer(ended []*trace.Trace) {
	for _, t := range ended {
		if t.Parent.Unsampled() {
			continue
		}
		select {
		case e.queue <- t:
		default:
			e.dropped.Add(1)
		}
	}
}

// Sent is how many traces the collector has taken.
func (e *Exporter) Sent() float64 { return float64(e.sent.Load()) }

// Dropped is how many traces the collector was too slow for, or did not take.
func (e *Exporter) Dropped() float64 { return float64(e.dropped.Load()) }

// Check sends the collector a batch with nothing in it.
func (e *Exporter) Check(ctx context.Context) error {
	_, err := e.post(ctx, nil)
	return err
}

// Close sends what is queued, for a bounded time.
func (e *Exporter) Close() {
	defer e.abort()
	close(e.closing)
	select {
	case <-e.closed:
	case <-time.After(closeTimeout):
	}
}

func (e *Exporter) run(ctx context.Context) {
	defer close(e.closed)
	for ticks, last := time.Tick(time.Second/4), false; !last; {
		select {
		case <-ticks:
		case <-e.closing:
			last = true
		}
		for len(e.queue) > 0 && ctx.Err() == nil {
			batch := make([]*trace.Trace, min(len(e.queue), batchLength))
			for i := range batch {
				batch[i] = <-e.queue
			}
			e.account(len(batch), e.export(ctx, batch))
		}
	}
}

func (e *Exporter) account(traces int, err error) {
	if err == nil {
		e.sent.Add(int64(traces))
	} else {
		e.dropped.Add(int64(traces))
		if !e.failing {
			e.options.Logger.Warn("cannot export traces; they are only stored until it works again", "error", err)
		}
	}
	e.failing = err != nil
}

func (e *Exporter) export(ctx context.Context, batch []*trace.Trace) error {
	spans := make([]*tracepb.Span, 0, len(batch))
	for _, t := range batch {
		steps, err := e.options.Outline(ctx, t)
		if err != nil {
			return err
		}
		spans = appendSpans(spans, t, steps)
	}
	for pause := time.Second; ; pause *= 2 {
		again, err := e.post(ctx, spans)
		if !again || pause > 4*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// post keeps the URL and the collector's words out of its error: either may hold a credential.
func (e *Exporter) post(ctx context.Context, spans []*tracepb.Span) (again bool, err error) {
	body, err := proto.Marshal(e.envelope(spans))
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.options.URL(), bytes.NewReader(body))
	if err != nil {
		return false, errors.New("the collector's URL is not valid")
	}
	maps.Copy(request.Header, e.options.Headers)
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := e.client.Do(request)
	if err != nil {
		return true, fmt.Errorf("no answer from the collector: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	io.CopyN(io.Discard, response.Body, 64<<10) //nolint:errcheck // read only to keep the connection
	if response.StatusCode >= http.StatusMultipleChoices {
		return slices.Contains(retryable, response.StatusCode), fmt.Errorf("the collector answered %d", response.StatusCode)
	}
	return false, nil
}
