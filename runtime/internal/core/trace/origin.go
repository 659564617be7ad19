package trace

import (
	"context"
	"encoding/hex"
	"strings"
)

// Origin is the request that began a trace.
type Origin struct {
	RequestID string `json:"request_id,omitempty" db:"request_id" doc:"The X-Request-Id of the request that began it, as in the logs."`
	Parent    Parent `json:"traceparent,omitempty" db:"traceparent" doc:"The caller's W3C trace context."`
}

type originKey struct{}

// WithOrigin returns a context that carries origin, for use in traces and log lines.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginFromContext returns the context's Origin, which is zero for work that no request started.
func OriginFromContext(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

// Parent is a valid W3C traceparent of version 00, or empty.
type Parent string

const parentTemplate = "00-00000000000000000000000000000000-0000000000000000-00"

// ParseParent parses a traceparent header. As the W3C recommendation asks, it ignores an invalid
// value, and reads only the version 00 fields of a later version.
func ParseParent(value string) Parent {
	if len(value) < len(parentTemplate) || value[:2] == "ff" {
		return ""
	}
	if rest := value[len(parentTemplate):]; rest != "" && (value[:2] == "00" || rest[0] != '-') {
		return ""
	}
	for i, want := range []byte(parentTemplate) {
		if isHex := strings.IndexByte("0123456789abcdef", value[i]) >= 0; (want == '-' && value[i] != '-') || (want != '-' && !isHex) {
			return ""
		}
	}
	if value[3:35] == parentTemplate[3:35] || value[36:52] == parentTemplate[36:52] {
		return ""
	}
	return Parent("00" + value[2:len(parentTemplate)])
}

// IDs returns the caller's trace id and span id. Both are nil if p is empty.
func (p Parent) IDs() (traceID, spanID []byte) {
	if p == "" {
		return nil, nil
	}
	traceID, _ = hex.DecodeString(string(p[3:35]))
	spanID, _ = hex.DecodeString(string(p[36:52]))
	return traceID, spanID
}

// Unsampled reports whether p has its sampled flag clear, meaning the caller does not record this trace.
func (p Parent) Unsampled() bool { return p != "" && strings.IndexByte("02468ace", p[len(p)-1]) >= 0 }
