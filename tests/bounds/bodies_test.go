package bounds

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// maxValues is just within the limit on the values in a request's JSON.
const maxValues = 99_900

// A worstCase makes a body, or a value in one, of at most the given size.
type worstCase struct {
	name string
	make func(size int) string
}

// list joins items until size or most is reached.
func list(open, end string, size, most int, item func(i int) string) string {
	var joined strings.Builder
	for i := range most {
		next := item(i)
		if joined.Len()+len(next)+3 > size {
			break
		}
		joined.WriteString(next + ",")
	}
	return open + strings.TrimSuffix(joined.String(), ",") + end
}

func arrayOf(item string, most int) worstCase {
	return worstCase{fmt.Sprintf("%d of %.30s", most, item), func(size int) string {
		return list("[", "]", size, most, func(int) string { return item })
	}}
}

func objectOf(nameLength int, value string) worstCase {
	return worstCase{fmt.Sprintf("names of %d bytes for %s", nameLength, value), func(size int) string {
		return list("{", "}", size, maxValues, func(i int) string { return fmt.Sprintf(`"%0*x":%s`, nameLength, i, value) })
	}}
}

func textOf(unit string, most int) worstCase {
	return worstCase{fmt.Sprintf("%d bytes of %s", most, unit), func(size int) string { return `"` + fill(unit, min(size-2, most)) + `"` }}
}

const unlimited = 1 << 30

var (
	worstArrays  = []worstCase{arrayOf("{}", unlimited), arrayOf("{}", maxValues), arrayOf(`""`, maxValues), arrayOf("0", maxValues)}
	worstObjects = []worstCase{
		objectOf(1, "{}"), objectOf(1, `""`), objectOf(1000, "0"),
		{"one long name", func(size int) string { return `{"` + fill("x", size-6) + `":0}` }},
	}
	worstTexts = []worstCase{
		textOf("x", unlimited), textOf("x", 4<<20), textOf(`\n`, unlimited), textOf(`\r\n`, 16<<20), textOf(`\u00e9`, 12<<20), textOf(`\u003c`, 24<<20),
	}
	worstValues = slices.Concat(worstArrays, worstObjects, worstTexts[:1], []worstCase{
		{"endless nesting", func(size int) string { return fill("[", size) }},
		arrayOf(strings.Repeat(`{"a":`, 50)+"0"+strings.Repeat("}", 50), maxValues/51),
		{"one long number", func(size int) string { return fill("9", size) }},
	})
)

// schema holds the fields of a JSON schema that are needed to write a valid body.
type schema struct {
	Ref        string `json:"$ref"`
	Type       any    // a name, or a list that starts with one
	Properties map[string]*schema
	Required   []string
	Items      *schema
	Enum       []string
}

type schemas map[string]*schema

func (all schemas) resolve(s *schema) (resolved *schema, kind string) {
	if s.Ref != "" {
		s = all[s.Ref[strings.LastIndex(s.Ref, "/")+1:]]
	}
	if kinds, several := s.Type.([]any); several {
		return s, fmt.Sprint(kinds[0])
	}
	kind, _ = s.Type.(string)
	return s, kind
}

// least returns a small value that is valid for the schema, with text in its strings. If field is
// not empty, an object gets that field set to value.
func (all schemas) least(s *schema, text, field, value string) string {
	switch s, kind := all.resolve(s); {
	case len(s.Enum) > 0:
		return strconv.Quote(s.Enum[0])
	case kind == "string":
		return strconv.Quote(text)
	case kind == "array":
		return "[]"
	case kind == "boolean":
		return "false"
	case kind == "integer" || kind == "number":
		return "1"
	default:
		var fields []string
		for _, required := range s.Required {
			if required != field {
				fields = append(fields, strconv.Quote(required)+":"+all.least(s.Properties[required], text, "", ""))
			}
		}
		if field != "" {
			fields = append(fields, strconv.Quote(field)+":"+value)
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
}

// worst returns, for each place in a value, a list of the cases that make that place as costly as it can be.
func (all schemas) worst(s *schema) (places [][]worstCase) {
	switch s, kind := all.resolve(s); {
	case kind == "string":
		return [][]worstCase{worstTexts}
	case kind == "array":
		places = [][]worstCase{append(slices.Clip(worstArrays), all.distinctItems(s.Items))}
		for _, place := range all.worst(s.Items) {
			places = append(places, within(place, "[]", func(value string) string { return "[" + value + "]" }))
		}
	case len(s.Properties) > 0:
		for _, field := range slices.Sorted(maps.Keys(s.Properties)) {
			for _, place := range all.worst(s.Properties[field]) {
				places = append(places, within(place, field, func(value string) string { return all.least(s, name, field, value) }))
			}
		}
	case kind == "object" || kind == "":
		return [][]worstCase{worstValues}
	}
	return places
}

// distinctItems returns an array of distinct, valid items, which pass schema validation and reach the feature's code.
func (all schemas) distinctItems(item *schema) worstCase {
	return worstCase{"valid items", func(size int) string {
		most := maxValues / (strings.Count(all.least(item, name, "", ""), ":") + 1)
		return list("[", "]", size, most, func(i int) string { return all.least(item, strconv.Itoa(i), "", "") })
	}}
}

func within(cases []worstCase, field string, wrap func(value string) string) (wrapped []worstCase) {
	for _, c := range cases {
		wrapped = append(wrapped, worstCase{field + ": " + c.name, func(size int) string { return wrap(c.make(size - len(wrap("")))) }})
	}
	return wrapped
}

// some picks count cases at random, since running every case at every place would take minutes.
func some(random *rand.Rand, cases []worstCase, count int) (picked []worstCase) {
	for _, i := range random.Perm(len(cases))[:min(count, len(cases))] {
		picked = append(picked, cases[i])
	}
	return picked
}

// worstFiles returns archives that are small until they are unpacked.
func worstFiles(t *testing.T) []worstCase {
	t.Helper()
	return []worstCase{
		{"zeros", func(size int) string { return fill("\x00", size) }},
		{"a zip of empty files", func(size int) string {
			return string(zipOf(t, size/110, func(i int) (string, string) { return strconv.Itoa(i), "" }))
		}},
		{"a zip of 256 MiB", func(int) string {
			return string(zipOf(t, 65, func(i int) (string, string) {
				if i == 0 {
					return skillFile(i)
				}
				return name + "/" + strconv.Itoa(i), fill("\n", 4<<20)
			}))
		}},
		{"a gzip of 256 MiB", func(int) string {
			var packed bytes.Buffer
			w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
			_, err := io.WriteString(w, fill("\x00", 256<<20))
			assert.NoError(t, err)
			assert.NoError(t, w.Close())
			return packed.String()
		}},
		{"JSON", func(size int) string { return arrayOf("{}", unlimited).make(min(size, 2<<20)) }},
	}
}

const (
	boundary      = "b"
	multipartType = "multipart/form-data; boundary=" + boundary
	lastPart      = "--" + boundary + "--\r\n"
)

func part(field, filename, content string) string {
	if filename != "" {
		filename = fmt.Sprintf("; filename=%q", filename)
	}
	return fmt.Sprintf("--%s\r\nContent-Disposition: form-data; name=%q%s\r\n\r\n%s\r\n", boundary, field, filename, content)
}

// worstMultiparts returns costly multipart bodies. Each starts with the parts in before, and field
// is the name of its file field.
func worstMultiparts(t *testing.T, before, field string) []worstCase {
	t.Helper()
	cases := within(worstFiles(t), field, func(file string) string { return before + part(field, name+".zip", file) + lastPart })
	for _, unit := range [][2]string{
		{"empty files", part(field, "a.md", "")}, {"empty fields", part("a", "", "")}, {"long names", part(fill("x", 64<<10), "", "")},
		{"files of line ends", part(field, "a.md", fill("\r\n", 4<<20))},
	} {
		cases = append(cases, worstCase{unit[0], func(size int) string { return before + fill(unit[1], size-len(before+lastPart)) + lastPart }})
	}
	return cases
}
