// Package telemetry reports what a runtime does: metrics for Prometheus, and
// traces for an OpenTelemetry collector, as protobuf over HTTP.
//
// It guarantees that:
//   - every metric label comes from a list that is fixed at build time, so no caller
//     can add a series or put text in one, and no tenant, user or key is named;
//   - no call waits for the collector: traces that do not fit in the queue are dropped and counted;
//   - the collector gets no user, address or path, and no text that a caller sent or received
//     except the request id, which a caller may choose.
//
// It uses the OTLP types without the OpenTelemetry SDK. The SDK's exporter links gRPC, and its
// spans would slow each call by recording again what package trace already records.
package telemetry
