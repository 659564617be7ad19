package workflow

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestADryRunHasNoSideEffects(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.draft("a", linear(
			look("${input.word}"),
			"type: approval, message: 'Send ${steps.n1.text}?'",
			send("${steps.n1.text}"),
			"type: tool, tool: memory_write, arguments: {path: a.md, content: 'sent${steps.n3.text}', scope: shared}",
		))
		rows := func() string {
			return fmt.Sprint(w.count("audit"), w.count("traces"), w.count("workflow_runs"), w.count("memory_documents"))
		}
		before := rows()
		rehearsal, err := w.DryRun(w.ctx, w.alice, "a", DryRunRequest{Input: jsontext.Value(`{"word": "hello"}`)})
		w.must(err)
		var steps strings.Builder
		for _, step := range rehearsal.Steps {
			fmt.Fprintf(&steps, "%s %s %s\n", step.Node, step.Status, []byte(step.Sends))
		}
		assert.Equal(t, "the steps", steps.String(), "n0 completed \n"+
			`n1 completed {"text":"hello"}`+"\n"+
			`n2 skipped "Send hello?"`+"\n"+
			`n3 skipped {"text":"hello"}`+"\n"+
			`n4 skipped {"path":"a.md","content":"sent","scope":"shared"}`+"\n"+
			"end completed \n")
		w.wantCalls("hello")
		assert.Equal(t, "stored rows", rows(), before)
	})
}

func TestADryRunTakesAssumedResults(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.draft("a", linear("type: approval, message: a", look("a")))
		try := func(node, result string) (DryRunResult, error) {
			return w.DryRun(w.ctx, w.alice, "a", DryRunRequest{Results: map[string]jsontext.Value{node: jsontext.Value(result)}})
		}
		assumed, err := try("n2", `{"text":"assumed"}`)
		w.must(err)
		assert.Equal(t, "the output", string(assumed.Output), `{"text":"assumed"}`)
		rejected, err := try("n1", `{"approved":false}`)
		w.must(err)
		assert.Equal(t, "the error", rejected.Error, "the approval n1 was rejected")
		w.wantFault(fault.KindInvalid, assert.ErrorOf(try("end", "1")))
		w.wantCalls("")
	})
}

func TestAnUnreviewedDraftSendsNoPersonalDataOut(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.putPersonal(w.bob, "diary.md", "secret")
		w.draft("a", linear("type: tool, tool: memory_get, personal: true, arguments: {path: diary.md}", look("${steps.n1.text}")))
		rehearsal, err := w.DryRun(w.ctx, w.bob, "a", DryRunRequest{})
		w.must(err)
		assert.Equal(t, "the status", rehearsal.Status, Completed)
		w.wantCalls("")
	})
}
