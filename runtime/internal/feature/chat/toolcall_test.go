package chat

import (
	"context"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// lastHistoryText runs another turn, and returns the last message in the history that its model got.
func lastHistoryText(t *testing.T, s *Service, caller access.Caller, sessionID string) (last string) {
	t.Helper()
	s.options.Answer = func(_ context.Context, r llm.Request) (string, error) {
		for _, message := range r.History {
			last = message.Text
		}
		return "Yes.", nil
	}
	assert.Must(s.RunTurn(t.Context(), caller, Request{Question: Question{Message: "And?", SessionID: sessionID}}))
	return last
}

// addPay adds a tool with side effects, and has the model call it and say nothing.
func addPay(s *Service, during func(context.Context)) {
	s.options.Tools.Add(tool.NewRaw(tool.Spec{Name: "pay", Exposure: tool.Exposure{tool.Bridge: access.OperatorWrite}}, &jsonschema.Schema{},
		func(ctx context.Context, _ *tool.Call, _ jsontext.Value) (tool.Result, error) {
			during(ctx)
			return tool.Result{}, nil
		}))
	s.options.Answer = func(ctx context.Context, r llm.Request) (string, error) {
		r.CallTool(ctx, "pay", jsontext.Value(`{"amount": 5}`))
		return "", nil
	}
}

func TestLaterTurnsKnowOfACallThatWasTheWholeAnswer(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Service, caller access.Caller) {
		addPay(s, func(context.Context) {})
		answer := assert.Must(s.RunTurn(t.Context(), caller, Request{Question: Question{Message: "Pay."}}))
		assert.Contains(t, lastHistoryText(t, s, caller, answer.SessionID), "pay (amount: 5): done")
	})
}

func TestACallThatWasRunningWhenItsReplicaDiedIsOfUnknownOutcome(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Service, caller access.Caller) {
		// Expire the turn as another replica would. Nothing more of it is then stored, as after a crash.
		addPay(s, func(ctx context.Context) {
			assert.NoError(t, s.db.Write(ctx, func(tx *db.Tx) error {
				if _, err := tx.ExecContext(ctx, `UPDATE turns SET lease_until = 1`); err != nil {
					return err
				}
				return turnLease{ID: turnFromContext(ctx).trace.ID, TenantID: caller.TenantID, Until: 1}.expire(ctx, tx)
			}))
		})
		request := Request{Question: Question{Message: "Pay.", MessageID: "one"}}
		answer, _ := s.RunTurn(t.Context(), caller, request)
		kept := assert.Must(s.Transcript(t.Context(), caller.Principal, answer.SessionID, db.Page{})).Turns[0]
		assert.Equal(t, "the call", kept.ToolCalls[0], ToolCall{Tool: "pay", Status: CallUnknown, Acted: true, Arguments: "amount: 5"})
		assert.Equal[error](t, "sending it again", assert.ErrorOf(s.RunTurn(t.Context(), caller, request)), ErrAlreadySent)
		assert.Contains(t, lastHistoryText(t, s, caller, answer.SessionID), "pay (amount: 5): outcome unknown")
	})
}

func TestASummaryOfArgumentsIsOneShortLine(t *testing.T) {
	many := `{"": 0, "` + strings.Repeat("é", 5000) + `": "` + strings.Repeat("語", 5000) + `", "b": [` + strings.Repeat("1,\n", 5000) + `1]}`
	for arguments, want := range map[string]string{
		``: "", `[1]`: "", `{}`: "", `{"a":`: "", `{"a": 1, "a": 2}`: "a: 1",
		"{\"a\\nb\": {\n  \"c\": true\n}}": `a b: { "c": true }`,
		many:                               ": 0, " + strings.Repeat("é", 50) + `…: "` + strings.Repeat("語", 33) + "…, b: [" + strings.TrimSpace(strings.Repeat("1, ", 33)) + "…",
	} {
		assert.Equal(t, "the summary", summarizeArguments(jsontext.Value(arguments)), want)
	}
}
