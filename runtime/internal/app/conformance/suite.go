package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/png"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

// silentWAV is a WAV file with no samples, in base64.
const silentWAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA="

func onePixel() []byte {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 1, 1))) // a buffer takes every write
	return encoded.Bytes()
}

// suiteTools have the names and kinds of result that the suite's scenarios ask for.
func suiteTools() []*tool.Tool {
	text := mcp.NewTextContent("Some text.")
	picture := mcp.NewImageContent(base64.StdEncoding.EncodeToString(onePixel()), "image/png")
	embedded := mcp.NewEmbeddedResource(mcp.TextResourceContents{URI: "test://embedded-resource", MIMEType: "text/plain", Text: "An embedded text."})
	noArguments := &jsonschema.Schema{Type: "object"}
	return []*tool.Tool{
		answering("test_simple_text", noArguments, text),
		answering("test_image_content", noArguments, picture),
		answering("test_audio_content", noArguments, mcp.NewAudioContent(silentWAV, "audio/wav")),
		answering("test_embedded_resource", noArguments, embedded),
		answering("test_multiple_content_types", noArguments, text, picture, embedded),
		answering("json_schema_2020_12_tool", richSchema(), text),
		// The suite calls these two to see that no request or log message comes back unasked.
		answering("test_streaming_elicitation", noArguments, text),
		answering("test_logging_tool", noArguments, text),
		tool.New(readSpec("test_error_handling", "Always fails."),
			func(context.Context, *tool.Call, nothing) (nothing, error) {
				return nothing{}, fault.Invalid("this tool always fails")
			}),
		tool.New(readSpec("test_tool_with_progress", "Reports its progress three times."),
			func(_ context.Context, call *tool.Call, _ nothing) (nothing, error) {
				for _, done := range []float64{0, 50, 100} {
					call.Progress(done, 100, "")
					time.Sleep(50 * time.Millisecond)
				}
				return nothing{}, nil
			}),
	}
}

func answering(name string, input *jsonschema.Schema, content ...mcp.Content) *tool.Tool {
	return tool.NewRaw(readSpec(name, "Returns fixed content."), input, func(context.Context, *tool.Call, jsontext.Value) (tool.Result, error) {
		encoded, err := json.Marshal(content)
		return tool.Result{Content: encoded}, err
	})
}

// richSchema uses the JSON Schema 2020-12 keywords that must survive tools/list.
func richSchema() *jsonschema.Schema {
	needs := func(property string) *jsonschema.Schema { return &jsonschema.Schema{Required: []string{property}} }
	return &jsonschema.Schema{
		Schema: "https://json-schema.org/draft/2020-12/schema",
		Type:   "object",
		Defs:   map[string]*jsonschema.Schema{"address": {Anchor: "addressDef", Type: "object"}},
		Properties: map[string]*jsonschema.Schema{
			"address": {Ref: "#/$defs/address"},
			"phone":   {Type: "string"},
			"email":   {Type: "string"},
		},
		AllOf:                []*jsonschema.Schema{{AnyOf: []*jsonschema.Schema{needs("phone"), needs("email")}}},
		If:                   needs("address"),
		Then:                 needs("phone"),
		Else:                 needs("email"),
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
}

func suiteResources() tool.Resources {
	const textURI, binaryURI = "test://static-text", "test://static-binary"
	return tool.Resources{
		Scheme:    "test://",
		Exposure:  toReaders,
		Templates: []tool.Resource{{URITemplate: "test://template/{id}/data", Name: "template", Description: "Repeats its id."}},
		List: func(context.Context, access.Caller, string) ([]tool.Resource, string, error) {
			return []tool.Resource{
				{URI: textURI, Name: "static-text", Description: "A text.", MIMEType: "text/plain"},
				{URI: binaryURI, Name: "static-binary", Description: "A picture.", MIMEType: "image/png"},
			}, "", nil
		},
		Read: func(_ context.Context, _ access.Caller, uri string) (tool.Contents, error) {
			rest, templated := strings.CutPrefix(uri, "test://template/")
			id, complete := strings.CutSuffix(rest, "/data")
			switch {
			case uri == textURI:
				return tool.Contents{URI: uri, MIMEType: "text/plain", Text: new("A static text.")}, nil
			case uri == binaryURI:
				return tool.Contents{URI: uri, MIMEType: "image/png", Blob: onePixel()}, nil
			case templated && complete:
				return tool.Contents{URI: uri, MIMEType: "text/plain", Text: new("The data of " + id)}, nil
			}
			return tool.Contents{}, fault.NotFound("resource not found")
		},
	}
}
