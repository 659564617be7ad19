package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDecodeReadsFilesAsPeopleSaveThem(t *testing.T) {
	for name, file := range map[string]string{
		"clean":    "é\nb",
		"BOM":      "\xef\xbb\xbfé\nb",
		"CRLF":     "é\r\nb",
		"CR":       "é\rb",
		"UTF-16LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00",
		"UTF-16BE": "\xfe\xff\x00\xe9\x00\n\x00b",
	} {
		if got, err := Decode(name, []byte(file)); got != "é\nb" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDecodeNamesWhatIsNotText(t *testing.T) {
	for file, want := range map[string]string{
		"caf\xe9":             "a.md is not valid UTF-8",
		"\xef\xbb\xbfcaf\xe9": "a.md is not valid UTF-8",
		"a\x00b\x00":          "a.md holds a NUL character",
	} {
		if _, err := Decode("a.md", []byte(file)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestUnmarshalJSONNamesTheCauseAndThePlace(t *testing.T) {
	nested := func(depth int) string {
		return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for input, want := range map[string]string{
		`{"a":{"n":1}}`:          "",
		`{"x":"\\u0000"}`:        "",
		nested(MaxJSONDepth):     "",
		nested(MaxJSONDepth + 1): "nested deeper than 64",
		`{"a":{"n":"1"}}`:        `"a.n" must be a whole number`,
		`{"a":[]}`:               `"a" must be an object`,
		`{"x":["\u0000"]}`:       `"x.0" holds a NUL`,
		`{"x":1,"x":2}`:          "duplicate",
		"{\"x\":\"\xff\"}":       "invalid UTF-8",
		`{} {}`:                  "malformed JSON",
		``:                       "malformed JSON",
	} {
		var into struct {
			A struct {
				N int `json:"n"`
			} `json:"a"`
		}
		err := UnmarshalJSON([]byte(input), &into)
		if (want == "") != (err == nil) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%.40q: got %v, want %q", input, err, want)
		}
	}
}

func FuzzClipIsAlwaysStorable(f *testing.F) {
	f.Add("né\x00\xff", uint8(2))
	f.Add("\xc3\x00\xa9", uint8(9))
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		if got := Truncate(s, int(limit)); len(got) > int(limit) || !utf8.ValidString(got) || strings.Contains(got, "\x00") {
			t.Errorf("Clip(%q, %d) = %q", s, limit, got)
		}
	})
}
