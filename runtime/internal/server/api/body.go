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
	// cheapBody is too short to be costly to decode.
	cheapBody = 16 << 10
	// maxBodyText is the most that the strings of a body hold together, once decoded.
	maxBodyText = 24 << 20
	// bodyTimeout lets the largest upload through on a slow link.
	bodyTimeout = time.Minute
)

// jsonBody is the body limit for JSON that carries this much text. An escape
// takes up to six bytes for one, but a very large body can be allowed only the
// three that every script other than ASCII needs.
func jsonBody(textBytes int64) int64 {
	return min(6*textBytes, 48<<20) + 2*defaultMaxBody
}

// bodyField is the field of a route's input that takes the body: Body for JSON,
// or RawBody for bytes. It is not valid if there is neither.
func bodyField[In any](in *In) reflect.Value {
	fields := reflect.ValueOf(in).Elem()
	if field := fields.FieldByName("Body"); field.IsValid() {
		return field
	}
	return fields.FieldByName("RawBody")
}

// leaveBodyUnread has huma describe a body, but hands it a null to read. huma
// would hold a body five times over, and decode it before anything is counted.
func leaveBodyUnread(operation *huma.Operation) {
	operation.SkipValidateBody = true
	operation.Middlewares = append(operation.Middlewares, func(exchange huma.Context, next func(huma.Context)) {
		next(nullBody{exchange})
	})
}

type (
	// humaContext lets huma.Context be embedded, although it has a method of that name.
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

// longestBody is how long the body may turn out to be.
func (in *request) longestBody(most int64) int64 {
	if in.r.ContentLength < 0 {
		return most
	}
	return in.r.ContentLength
}

func (in *request) readBody(most int64) ([]byte, error) {
	connection := http.NewResponseController(in.w)
	connection.SetReadDeadline(time.Now().Add(bodyTimeout)) //nolint:errcheck // the server's own deadline then stands
	var data bytes.Buffer
	if size := in.longestBody(most); size > defaultMaxBody && size <= most {
		data.Grow(int(size) + bytes.MinRead) // growing by steps would take twice the room
	}
	if err := httpx.ReadBody(in.w, in.r, most, &data); err != nil {
		return nil, err
	}
	return data.Bytes(), connection.SetReadDeadline(time.Time{})
}

// decode checks a body against the route's description, and stores it in field.
func (a *API) decode(in *request, data []byte, field reflect.Value) error {
	switch {
	case len(data) == 0 && in.described.Required:
		return fault.Invalid("request body is required")
	case field.Type() == reflect.TypeFor[[]byte]():
		field.SetBytes(data)
		return nil
	case len(data) == 0:
		return nil
	case !isJSON(in.r.Header.Get("Content-Type")):
		return errNotJSON
	}
	if err := a.validate(data, in.described.Content[jsonType].Schema); err != nil {
		return err
	}
	return text.UnmarshalJSON(data, field.Addr().Interface(), json.WithUnmarshalers(boundedStrings()))
}

func isJSON(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(cmp.Or(contentType, jsonType))
	return mediaType == jsonType || strings.HasSuffix(mediaType, "+json")
}

func (a *API) validate(data []byte, schema *huma.Schema) error {
	var outline any
	if err := text.UnmarshalJSON(data, &outline, withoutLongStrings); err != nil {
		return inBody(err)
	}
	var result huma.ValidateResult
	huma.Validate(a.huma.OpenAPI().Components.Schemas, schema, huma.NewPathBuffer([]byte("body"), len("body")), huma.ModeWriteToServer, outline, &result)
	if len(result.Errors) > 0 {
		return fault.Invalid("%s", describeProblems(result.Errors))
	}
	return nil
}

// inBody gives malformed JSON the code and the place that other bad input has.
func inBody(err error) error {
	if fault.Is(err, fault.KindInvalid) {
		return fault.Invalid("body: %v", err)
	}
	return err
}

// longString stands for each long string while a body is validated, so that the
// text is not held twice. No schema of ours tells one long string from another.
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

// boundedStrings decodes the strings of one body, up to maxBodyText. They share
// one buffer for their escapes, where the library would make one for each.
func boundedStrings() *json.Unmarshalers {
	var unquoted []byte
	room := maxBodyText
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *string) error {
		if decoder.PeekKind() != '"' {
			return errors.ErrUnsupported
		}
		quoted, err := decoder.ReadValue()
		if err == nil {
			unquoted, err = jsontext.AppendUnquote(unquoted[:0], quoted)
		}
		if room -= len(unquoted); room < 0 {
			return fault.TooLarge("the request holds more than %d MiB of text; send less at a time", maxBodyText>>20)
		}
		*into = string(unquoted)
		return err
	})
}
