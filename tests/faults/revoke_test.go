package faults

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestARevokedKeyFailsAtOnceOnEveryReplica(t *testing.T) {
	const revocations = 1000
	in := replicas(t, harness.RaisedLimits().With(harness.Env{"GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE": "1000000"}))
	operator := in.Operator()
	at := func(n int) harness.Client { return operator.At(in.Runtimes[n%2].URL) }

	// The load uses the key that is being revoked. A read that began before the revocation is then
	// in flight when the next request arrives.
	type target struct {
		harness.Key

		revoked atomic.Bool
	}
	var current atomic.Pointer[target]
	current.Store(&target{Key: operator.ReadKey()})
	var turn, afterwards atomic.Int64
	try := func(key *target, replica int) reply {
		revoked := key.revoked.Load()
		r := exchange(searchRequest(at(replica).As(key.Secret)))
		if revoked {
			afterwards.Add(1)
		}
		if r.status != http.StatusUnauthorized && (revoked || r.status != http.StatusOK) {
			t.Errorf("a key (revoked: %v) got %v", revoked, r)
		}
		return r
	}
	callers := startLoad(t, 4, func() reply { return try(current.Load(), int(turn.Add(1))) })

	for n := 0; n < revocations && !t.Failed(); n++ {
		key := &target{Key: at(n).ReadKey()}
		current.Store(key)
		if r := try(key, n+1); r.status != http.StatusOK {
			t.Fatalf("a key made on the other replica got %v", r)
		}
		at(n).Revoke(key.Key)
		key.revoked.Store(true)
		try(key, n+1)
		try(key, n)
	}
	t.Logf("%d calls by the load; %d in all began after their key's revocation", len(callers.stop()), afterwards.Load())
}
