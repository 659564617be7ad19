// Package telemetry reports what a runtime does: metrics for Prometheus, and
// traces for an OpenTelemetry collector, as protobuf over HTTP.
//
// It guarantees that:
//   - every metric label comes from a list that is fixed at build time, so no caller
//     can add a series or put text in one, and no tenant, user or key is named;
//   - no call waits for the collector: what does not fit the queue is dropped, and counted;
//   - the collector gets nothing that a caller wrote or was told, and no user, address or path.
//
// It uses the protocol's types without the OpenTelemetry SDK. The SDK's exporter
// links gRPC, and its spans would record a second time, during each call, what a
// trace already holds.
package telemetry
