package costs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// definition builds a workflow whose input field v has the schema, with one transform node for each value.
func definition(schema object, values ...string) object {
	nodes := []object{{"id": "start", "type": "start"}}
	for i, value := range values {
		nodes = append(nodes, object{"id": fmt.Sprint("n", i), "type": "transform", "value": value})
	}
	nodes = append(nodes, object{"id": "end", "type": "end"})
	var edges []object
	for i, node := range nodes[1:] {
		edges = append(edges, object{"from": nodes[i]["id"], "to": node["id"]})
	}
	return object{"input": object{"type": "object", "properties": object{"v": schema}}, "nodes": nodes, "edges": edges}
}

func TestValidatingLargePatternsIsCheap(t *testing.T) {
	body := object{"definition": definition(object{"pattern": strings.Repeat(".{1000}", 3000)})}
	t.Run("once", func(t *testing.T) {
		in := start(t)
		reader := in.Client().As(in.Operator().CreateKey("ann@example.test", "operator.read").Secret)
		in.WantCheap(t, func() {
			assert.Contains(t, reader.Post("/v1/workflows/validate", body).OK().Body, "the patterns are too large")
		})
	})
	t.Run("twelve at once", func(t *testing.T) {
		in := start(t)
		in.WantCheap(t, func() {
			var sent sync.WaitGroup
			for range 12 {
				sent.Go(func() {
					assert.Equal(t, "status", in.Operator().Post("/v1/workflows/validate", body).Status, http.StatusOK)
				})
			}
			sent.Wait()
		})
	})
}

func TestYAMLWithALongTagPrefixIsCheap(t *testing.T) {
	source := "%TAG ! " + strings.Repeat("a", 120_000) + "\n---\n[" + strings.Repeat("!a 1,", 20_000) + "]"
	in := start(t)
	for _, before := range []string{"", "# a comment\r", "# a comment\u2028", "# a comment\u0085", "\n\uFEFF"} {
		in.WantCheap(t, func() {
			assert.Contains(t, in.Operator().Post("/v1/workflows/validate", object{"definition": before + source}).OK().Body, "%TAG directive")
		})
	}
}

func TestADryRunIsCheap(t *testing.T) {
	items, letters := make([]int, 90_000), strings.Repeat("a", 250_000)
	slowPattern := strings.Repeat("[a-z]{1,1000}", 10) + "@"
	// Small objects take the most memory per byte of JSON once they are decoded.
	nested := strings.Repeat(`{"":`, 40) + "0" + strings.Repeat("}", 40)
	objects := json.RawMessage("[" + fill(nested+",", 255<<10) + "0]")
	sums := "${['aaaa']" + strings.Repeat(".map(s, s + s)", 18) + ".map(s, [" + fill("s+s,", 3700) + "].size())}"
	for name, c := range map[string]struct {
		definition, input object
		answer            string
	}{
		"many alternatives":     {definition(object{"items": object{"anyOf": slices.Repeat([]object{{"type": "string"}}, 100)}}), object{"v": items}, "cost limit"},
		"a slow pattern":        {definition(object{"pattern": slowPattern}), object{"v": letters}, "cost limit"},
		"a pattern in CEL":      {definition(object{}, "${'a'.matches(input.v)}"), object{"v": strings.Repeat(".{1000}", 3000)}, "cost limit"},
		"many sums":             {definition(object{}, sums), object{}, "cost limit"},
		"results that add up":   {definition(object{}, slices.Repeat([]string{"${input.v}"}, 98)...), object{"v": objects}, "too large to keep"},
		"results and then sums": {definition(object{}, "${input.v}", "${input.v}", "${input.v}", sums), object{"v": objects}, "cost limit"},
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t)
			in.Operator().Post("/v1/workflows", object{"slug": "costly", "definition": c.definition}).OK()
			in.WantCheap(t, func() {
				if answer := in.Operator().Post("/v1/workflows/costly/dry-run", object{"input": c.input}).Body; !strings.Contains(answer, c.answer) {
					t.Errorf("the answer %.300s lacks %q", answer, c.answer)
				}
			})
		})
	}
}
