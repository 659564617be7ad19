package config

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const otlpProtocol = "http/protobuf"

// Logs configures the log that the runtime writes to standard error.
type Logs struct {
	Level  string // debug, info, warn or error
	Format string // text or json
}

// Telemetry configures trace export to an OpenTelemetry collector. It is off if URL returns "".
type Telemetry struct {
	Endpoint       string // base URL; /v1/traces is appended
	TracesEndpoint string
	Protocol       string
	Headers        http.Header
	TimeoutMS      int
	ServiceName    string
}

// URL returns the address that traces are posted to.
func (t Telemetry) URL() string {
	if t.TracesEndpoint != "" || t.Endpoint == "" {
		return t.TracesEndpoint
	}
	return t.Endpoint + "/v1/traces"
}

func (t Telemetry) validate(errs *problems) {
	if t.URL() != "" && t.Protocol != otlpProtocol {
		errs.add("OTEL_EXPORTER_OTLP_PROTOCOL must be %s, which collectors usually take on port 4318", otlpProtocol)
	}
}

// exactURL validates like baseURL, but keeps a trailing slash.
func exactURL(field *string) parser {
	return func(value string) error {
		err := baseURL(field)(value)
		if err == nil {
			*field = value
		}
		return err
	}
}

func headers(field *http.Header) parser {
	return func(value string) error {
		*field = http.Header{}
		for pair := range strings.SplitSeq(strings.Trim(value, ", "), ",") {
			name, encoded, paired := strings.Cut(pair, "=")
			name = strings.TrimSpace(name)
			decoded, err := url.PathUnescape(strings.TrimSpace(encoded))
			if !paired || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(decoded) {
				return errors.New("must be name=value pairs joined by commas, with the values percent-encoded")
			}
			field.Add(name, decoded)
		}
		return nil
	}
}
