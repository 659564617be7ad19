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

// WithOrigin returns a context whose traces and log lines name the request.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf is zero for work that no request began.
func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

// Parent is a valid W3C traceparent of version 00, or empty.
type Parent string

const parentShape = "00-00000000000000000000000000000000-0000000000000000-00"

// ParseParent drops a value that is not valid, as the W3C recommendation asks,
// and reads a later version as far as version 00 goes.
func ParseParent(value string) Parent {
	if len(value) < len(parentShape) || value[:2] == "ff" {
		return ""
	}
	if rest := value[len(parentShape):]; rest != "" && (value[:2] == "00" || rest[0] != '-') {
		return ""
	}
	for i, shape := range []byte(parentShape) {
		if isHex := strings.IndexByte("0123456789abcdef", value[i]) >= 0; (shape == '-' && value[i] != '-') || (shape != '-' && !isHex) {
			return ""
		}
	}
	if value[3:35] == parentShape[3:35] || value[36:52] == parentShape[36:52] {
		return ""
	}
	return Parent("00" + value[2:len(parentShape)])
}

// IDs returns the caller's trace and span, or nil for each.
func (p Parent) IDs() (traceID, spanID []byte) {
	if p == "" {
		return nil, nil
	}
	traceID, _ = hex.DecodeString(string(p[3:35]))
	spanID, _ = hex.DecodeString(string(p[36:52]))
	return traceID, spanID
}

// Unsampled reports whether the caller has said that it keeps no record of this trace.
func (p Parent) Unsampled() bool { return p != "" && strings.IndexByte("02468ace", p[len(p)-1]) >= 0 }
