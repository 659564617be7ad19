package chat

import (
	"net/http"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// A black-box test cannot see a signature expire, because its turn ends at the same time. Here the turn keeps running.
func TestASignatureHoldsUntilItsExpiryAndOnlyInItsProcess(t *testing.T) {
	options := Options{GatewayToken: "token", Limits: config.Default().Turns}
	service, twin := New(nil, options), New(nil, options)
	running := service.newTurn(t.Context(), access.Caller{Principal: access.Operator("tenant")}, Request{})
	defer running.stop(nil)
	service.active.turns[running.trace.ID], twin.active.turns[running.trace.ID] = running, running
	header := http.Header{}
	for name, value := range running.bridge().Headers {
		header.Set(name, value)
	}

	deadline, _ := running.ctx.Deadline()
	if _, err := service.AuthenticateBridge("token", header, deadline); err != nil {
		t.Errorf("at the deadline: %v", err)
	}
	if _, err := service.AuthenticateBridge("token", header, deadline.Add(time.Second)); err == nil {
		t.Error("admitted after the expiry")
	}
	if _, err := twin.AuthenticateBridge("token", header, time.Now()); err == nil {
		t.Error("the settings are enough to sign")
	}
}
