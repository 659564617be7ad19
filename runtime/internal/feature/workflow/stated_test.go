package workflow

import (
	"context"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestEffectsSayWhetherAWriteReplaces(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for given, want := range map[string]string{"": "create", ", mode: append": "append", ", mode: replace": "replace"} {
			verdict := assert.Must(w.Validate(w.ctx, w.alice, linear("type: tool, tool: memory_write, arguments: {path: a.md, content: a, scope: shared"+given+"}")))
			assert.Equal(t, "the effects", strings.Join(verdict.Effects, "\n"), "n1 makes changes with memory_write (mode: "+want+", scope: shared)")
		}
	})
}

func TestWhatWasFoundOutAboutOneCallDoesNotSettleTheNext(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.onCall = func(context.Context, *tool.Call, string) error {
			return fault.New(fault.KindUnavailable, "down", "no answer")
		}
		id := w.start(w.alice, w.published("a", linear(send("a"))), "")
		again := Resolution{Node: "n1", Action: "retry", Attempt: w.work(id).Attempt}
		w.must(assert.ErrorOf(w.Resolve(w.ctx, w.alice, id, again)))
		assert.Equal(t, "the attempt in doubt", w.work(id).Attempt, 2)
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Resolve(w.ctx, w.alice, id, again)))
		w.wantCalls("a a")
	})
}
