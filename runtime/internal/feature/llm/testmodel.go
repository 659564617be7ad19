package llm

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// TestResult is the result of Service.Test.
type TestResult struct {
	Success    bool   `json:"success"`
	Model      string `json:"model"`
	DurationMS int64  `json:"duration_ms"`
	Error      string `json:"error,omitempty"`
	Code       string `json:"code,omitempty"`
}

// TestRequest names the model to test.
type TestRequest struct {
	Model string `json:"model,omitempty" doc:"Without the provider's name. If absent, the first of this provider among the default models."`
}

// Test sends a short prompt, with no tools, to one of a provider's models, even if the model is cooling down.
// Like any other attempt, a test can start or clear a cooldown on this replica.
func (s *Service) Test(ctx context.Context, p access.Principal, nameOrID string, req TestRequest) (TestResult, error) {
	row, err := findProvider(ctx, s.db, p, nameOrID)
	if err := cmp.Or(p.Require(access.OperatorAdmin), err); err != nil {
		return TestResult{}, err
	}
	cfg, err := s.loadConfig(ctx, s.db, p.TenantID, "")
	if err != nil {
		return TestResult{}, err
	}
	label := row.Name + "/" + req.Model
	for _, candidate := range cfg.Defaults {
		if req.Model == "" && providerOf(candidate) == row.Name {
			label = candidate
			break
		}
	}
	m, err := cfg.resolve(label)
	if err != nil {
		return TestResult{}, err
	}

	testCtx, cancel := context.WithTimeout(ctx, s.options.IdleTimeout)
	defer cancel()
	attempt, failed := s.tryModel(testCtx, m, Request{
		TenantID: p.TenantID, SystemPrompt: "This is a test of the connection.", Message: "Reply with the word OK.",
		CallTool: noTools, Bridge: func() Bridge { return Bridge{} }, Acted: func() bool { return false }, OnText: func(string) {},
	})
	result := TestResult{Success: failed == nil, Model: m.label, DurationMS: attempt.End.Sub(attempt.Start).Milliseconds()}
	switch {
	case failed == nil:
	case failed.code == CodeStopped:
		result.Code, result.Error = CodeTimeout, fmt.Sprintf("%s did not answer in %s", m.label, s.options.IdleTimeout)
	default:
		result.Code, result.Error = attempt.Err.Code, attempt.Err.Message
	}
	return result, ctx.Err()
}

func noTools(context.Context, string, jsontext.Value) string { return "There are no tools." }
