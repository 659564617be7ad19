package llm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Tested is what came of a test.
type Tested struct {
	Success    bool   `json:"success"`
	Model      string `json:"model"`
	DurationMS int64  `json:"duration_ms"`
	Error      string `json:"error,omitempty"`
	Code       string `json:"code,omitempty"`
}

// Trial names the model to test.
type Trial struct {
	Model string `json:"model,omitempty" doc:"Without the provider's name. If absent, the first of this provider among the default models."`
}

// Test asks a provider's model for a word, with no tools, even while it cools down.
func (s *Service) Test(ctx context.Context, p access.Principal, nameOrID string, trial Trial) (Tested, error) {
	found, err := find(ctx, s.db, p, nameOrID)
	if err := cmp.Or(p.Require(access.OperatorAdmin), err); err != nil {
		return Tested{}, err
	}
	set, err := s.readSetup(ctx, s.db, p.TenantID, "")
	if err != nil {
		return Tested{}, err
	}
	label := found.Name + "/" + trial.Model
	for _, chosen := range set.Defaults {
		if trial.Model == "" && providerOf(chosen) == found.Name {
			label = chosen
			break
		}
	}
	m, err := set.model(label)
	if err != nil {
		return Tested{}, err
	}

	bounded, cancel := context.WithTimeout(ctx, s.options.Silence)
	defer cancel()
	attempt, failed := s.ask(bounded, m, Request{
		TenantID: p.TenantID, Guidance: "This is a test of the connection.", Message: "Reply with the word OK.",
		CallTool: noTools, Bridge: func() Bridge { return Bridge{} }, Acted: func() bool { return false }, OnText: func(string) {},
	})
	tested := Tested{Success: failed == nil, Model: m.label, DurationMS: attempt.End.Sub(attempt.Start).Milliseconds()}
	switch {
	case failed == nil:
	case failed.code == CodeStopped:
		tested.Code, tested.Error = CodeTimeout, fmt.Sprintf("%s did not answer in %s", m.label, s.options.Silence)
	default:
		tested.Code, tested.Error = attempt.Err.Code, attempt.Err.Message
	}
	return tested, ctx.Err()
}

func noTools(context.Context, string, jsontext.Value) string { return "There are no tools." }
