package telemetry

import (
	"crypto/rand"
	"slices"

	"github.com/google/uuid"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// envelope wraps spans in a TracesData. It has the same wire format as ExportTraceServiceRequest,
// whose package would import gRPC.
func (e *Exporter) envelope(spans []*tracepb.Span) *tracepb.TracesData {
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{
			Attributes: attributes("service.name", e.options.ServiceName, "service.version", e.options.Version),
		},
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: "dewee"}, Spans: spans}},
	}}}
}

// appendSpans appends the spans of a trace and its steps. A trace with no remote parent keeps its
// own id in the collector.
func appendSpans(spans []*tracepb.Span, t *trace.Trace, steps []trace.Span) []*tracepb.Span {
	traceID, parentID := t.Parent.IDs()
	if traceID == nil {
		id, _ := uuid.Parse(t.ID) // made by db.NewID
		traceID = id[:]
	}
	root := newSpan(trace.Span{Name: t.Name, Status: t.Status, Reason: t.Reason, StartedAt: t.StartedAt, Duration: t.Duration},
		"dewee.channel", t.Channel, "dewee.trace_id", t.ID, "dewee.request_id", t.RequestID,
		"dewee.tenant_id", t.TenantID, "dewee.agent_id", t.AgentID, "dewee.key_id", t.KeyID)
	root.TraceId, root.ParentSpanId, root.Kind = traceID, parentID, tracepb.Span_SPAN_KIND_SERVER
	spans = append(spans, root)
	for _, step := range steps {
		child := newSpan(step, "dewee.step", step.Kind)
		child.TraceId, child.ParentSpanId, child.Kind = traceID, root.SpanId, tracepb.Span_SPAN_KIND_INTERNAL
		spans = append(spans, child)
	}
	return spans
}

func newSpan(step trace.Span, pairs ...string) *tracepb.Span {
	start := step.StartedAt.Std()
	span := &tracepb.Span{
		SpanId: make([]byte, 8), Name: step.Name,
		StartTimeUnixNano: uint64(start.UnixNano()), EndTimeUnixNano: uint64(start.Add(step.Duration.Std()).UnixNano()),
		Attributes: attributes(append(pairs, "dewee.status", string(step.Status), "error.type", step.Reason)...),
	}
	rand.Read(span.SpanId)
	// The name of a refused or unknown tool comes from the client and may hold anything, so hide it.
	if step.Status == trace.Refused || step.Reason == tool.CodeUnknownTool {
		span.Name = string(trace.Refused)
	}
	if step.Status == trace.Failed {
		span.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
	}
	return span
}

// attributes takes alternating keys and values, and omits the pairs with empty values.
func attributes(pairs ...string) []*commonpb.KeyValue {
	list := make([]*commonpb.KeyValue, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			list = append(list, &commonpb.KeyValue{
				Key: pair[0], Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: pair[1]}},
			})
		}
	}
	return list
}
