package api

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	jsonType = "application/json"

	defaultMaxBody = 1 << 20
	// maxCheapBody is the largest body that is decoded without waiting for a CPU slot.
	maxCheapBody = 16 << 10
	// maxBodyText limits the total size of a body's strings, after decoding.
	maxBodyText = 24 << 20
	// bodyTimeout is long enough for the largest upload on a slow link.
	bodyTimeout = time.Minute
)

// jsonBodyLimit returns the body limit for JSON that carries textBytes of text. Escaping can make text six times
// larger. The allowance is capped at 48 MiB, which is three times the largest text: enough to escape any non-ASCII
// character.
func jsonBodyLimit(textBytes int64) int64 {
	return min(6*textBytes, 48<<20) + 2*defaultMaxBody
}

// bodyField returns the field of a route's input that receives the body: Body for JSON, or RawBody
// for bytes. If there is neither, the result is the zero Value.
func bodyField[In any](in *In) reflect.Value {
	fields := reflect.ValueOf(in).Elem()
	if field := fields.FieldByName("Body"); field.IsValid() {
		return field
	}
	return fields.FieldByName("RawBody")
}

// bypassHumaBody keeps a body in the OpenAPI document, but gives huma "null" to read in its place. decodeAndCall
// reads the real body. huma would keep five copies in memory, and would decode the body before any limit is applied.
func bypassHumaBody(operation *huma.Operation) {
	operation.SkipValidateBody = true
	operation.Middlewares = append(operation.Middlewares, func(hctx huma.Context, next func(huma.Context)) {
		next(nullBody{hctx})
	})
}

type (
	// humaContext is an alias for embedding. A field named Context would hide the Context method.
	humaContext = huma.Context
	nullBody    struct{ humaContext }
)

func (nullBody) BodyReader() io.Reader           { return strings.NewReader("null") }
func (nullBody) SetReadDeadline(time.Time) error { return nil }
func (n nullBody) Unwrap() huma.Context          { return n.humaContext }

func (n nullBody) Header(name string) string {
	if name == "Content-Type" && n.Operation().RequestBody.Content[jsonType] != nil {
		return jsonType
	}
	return n.humaContext.Header(name)
}

// maxBodySize returns the body's declared length, or limit if the length is unknown.
func (req *request) maxBodySize(limit int64) int64 {
	if req.r.ContentLength < 0 {
		return limit
	}
	return req.r.ContentLength
}

func (req *request) readBody(limit int64) ([]byte, error) {
	controller := http.NewResponseController(req.w)
	controller.SetReadDeadline(time.Now().Add(bodyTimeout)) //nolint:errcheck // the server's own deadline then applies
	var data bytes.Buffer
	if size := req.maxBodySize(limit); size > defaultMaxBody && size <= limit {
		data.Grow(int(size) + bytes.MinRead) // growing in steps would need twice the memory
	}
	if err := httpx.ReadBody(req.w, req.r, limit, &data); err != nil {
		return nil, err
	}
	return data.Bytes(), controller.SetReadDeadline(time.Time{})
}

// decode validates a body against the route's schema, and stores it in field.
func (a *API) decode(req *request, data []byte, field reflect.Value) error {
	switch {
	case len(data) == 0 && req.bodySpec.Required:
		return fault.Invalid("request body is required")
	case field.Type() == reflect.TypeFor[[]byte]():
		field.SetBytes(data)
		return nil
	case len(data) == 0:
		return nil
	case !isJSON(req.r.Header.Get("Content-Type")):
		return errNotJSON
	}
	if err := a.validate(data, req.bodySpec.Content[jsonType].Schema); err != nil {
		return err
	}
	return text.UnmarshalJSON(data, field.Addr().Interface(), json.WithUnmarshalers(boundedStrings()))
}

func isJSON(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(cmp.Or(contentType, jsonType))
	return mediaType == jsonType || strings.HasSuffix(mediaType, "+json")
}

func (a *API) validate(data []byte, schema *huma.Schema) error {
	var abridged any
	if err := text.UnmarshalJSON(data, &abridged, withoutLongStrings); err != nil {
		return asBodyError(err)
	}
	var result huma.ValidateResult
	huma.Validate(a.huma.OpenAPI().Components.Schemas, schema, huma.NewPathBuffer([]byte("body"), len("body")), huma.ModeWriteToServer, abridged, &result)
	if len(result.Errors) > 0 {
		return fault.Invalid("%s", formatProblems(result.Errors))
	}
	return nil
}

// asBodyError gives malformed JSON the same error code and "body:" prefix as a schema violation.
func asBodyError(err error) error {
	if fault.Is(err, fault.KindInvalid) {
		return fault.Invalid("body: %v", err)
	}
	return err
}

// longString replaces each long string while a body is validated, so that the text is not in memory
// twice. This is safe because none of our schemas constrains strings beyond this length.
var longString = strings.Repeat("x", 256)

var withoutLongStrings = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	quoted, err := decoder.ReadValue()
	if err != nil || len(quoted) > len(longString) {
		*into = longString
		return err
	}
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	*into = string(unquoted)
	return err
}))

// boundedStrings decodes the strings of one body, and fails once they exceed maxBodyText. It
// unescapes them all in one buffer, where the library would allocate one for each.
func boundedStrings() *json.Unmarshalers {
	var unquoted []byte
	remaining := maxBodyText
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *string) error {
		if decoder.PeekKind() != '"' {
			return errors.ErrUnsupported
		}
		quoted, err := decoder.ReadValue()
		if err == nil {
			unquoted, err = jsontext.AppendUnquote(unquoted[:0], quoted)
		}
		if remaining -= len(unquoted); remaining < 0 {
			return fault.TooLarge("the request holds more than %d MiB of text; send less at a time", maxBodyText>>20)
		}
		*into = string(unquoted)
		return err
	})
}
