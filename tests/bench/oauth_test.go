package bench

import (
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

// oauthScenario loads one instance in turn with a key and with an access token of the same member.
func oauthScenario(tb testing.TB, results targets) {
	const member = "member@example.test"
	notes, requests := notesToGet(tb)
	for _, postgres := range []bool{true, false} {
		dewee := startDewee(tb, postgres, notes, 0)
		in := dewee.instance
		token := in.Client().RegisterApp("Benchmark").Connect(in.SignedIn(member, "member"), "/mcp/server")
		withKey, withToken := dewee.as("key", in.Operator().CreateKey(member, "mcp.tools.read")), dewee.as("token", harness.Key{Secret: token.Access})

		got := compare(tb, workload{title: "memory_get, 64 connections, by credential", connections: 64, keys: 1, requests: requests}, withKey, withToken)
		results.atLeast("OAuth token: rate over a key's", dewee.name, got[withToken].rate/got[withKey].rate, 0.9, "%.2f×")
		withKey.calls += withToken.calls
		withKey.verifyGuarantees(tb)
	}
}

// as returns a copy of the stack that calls the same processes with this one credential.
func (s stack) as(kind string, credential harness.Key) *stack {
	s.name, s.keys = s.name+", "+kind, []harness.Key{credential}
	return &s
}
