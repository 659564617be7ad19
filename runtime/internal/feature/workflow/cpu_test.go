package workflow

import (
	"context"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestCostlyWorkWaitsItsTurnAndAnOutsideCallHoldsNone(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		definition := linear(look("a"))
		w.published("a", definition)

		held := 0
		w.options.AcquireCPU = func(context.Context, access.Principal) (func(), error) {
			held++
			assert.Equal(t, "turns held at once", held, 1)
			return func() { held-- }, nil
		}
		w.onCall = func(context.Context, *tool.Call, string) error {
			assert.Equal(t, "turns held during the call", held, 0)
			return nil
		}
		assert.Equal(t, "the dry run", assert.Must(w.DryRun(w.ctx, w.alice, "a", DryRunRequest{})).Status, Completed)
		w.wantCalls("a")

		w.options.AcquireCPU = func(context.Context, access.Principal) (func(), error) {
			return nil, fault.RateLimited("busy", 0, "no turn")
		}
		for _, err := range []error{
			assert.ErrorOf(w.Create(w.ctx, w.alice, "b", definition)),
			assert.ErrorOf(w.Update(w.ctx, w.alice, "a", 1, definition)), assert.ErrorOf(w.Start(w.ctx, w.alice, "a", StartRequest{})),
			assert.ErrorOf(w.DryRun(w.ctx, w.alice, "a", DryRunRequest{})),
		} {
			w.wantFault(fault.KindRateLimited, err)
		}
	})
}
