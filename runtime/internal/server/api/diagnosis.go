package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Finding is the outcome of one check of the instance.
type Finding struct {
	Name   string `json:"name"`
	Status string `json:"status" enum:"pass,warn,fail"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty" doc:"What to change."`
}

// Diagnosis is the result of checking the settings and dependencies of the replica that responds.
type Diagnosis struct {
	Checks []Finding `json:"checks"`
}

// Diagnosis adds the route behind `dewee doctor`.
func (a *API) Diagnosis(diagnose func(context.Context, access.Principal) ([]Finding, error)) {
	handle(a, route{method: http.MethodGet, path: "/v1/diagnosis", summary: "Check the instance"},
		func(ctx context.Context, c access.Caller, _ *struct{}) (Diagnosis, error) {
			checks, err := diagnose(ctx, c.Principal)
			return Diagnosis{Checks: checks}, err
		})
}
