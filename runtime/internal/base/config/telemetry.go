package config

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const otlpProtocol = "http/protobuf"

// Logs is how the runtime writes to standard error.
type Logs struct {
	Level  string // debug, info, warn or error
	Format string // text or json
}

// Telemetry is the OpenTelemetry collector that gets traces, if URL is not empty.
type Telemetry struct {
	Endpoint       string // of every signal
	TracesEndpoint string
	Protocol       string
	Headers        http.Header
	TimeoutMS      int
	ServiceName    string
}

// URL is where traces are posted.
func (t Telemetry) URL() string {
	if t.TracesEndpoint != "" || t.Endpoint == "" {
		return t.TracesEndpoint
	}
	return t.Endpoint + "/v1/traces"
}

func (t Telemetry) check(found *problems) {
	if t.URL() != "" && t.Protocol != otlpProtocol {
		found.add("OTEL_EXPORTER_OTLP_PROTOCOL must be %s, which collectors usually take on port 4318", otlpProtocol)
	}
}

// exactURL is baseURL for a whole address, whose last slash matters.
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
