package caddymodule

import (
	"context"
	"net"
	"slices"
	"testing"

	"go.uber.org/zap"
)

func TestANameStandsForItsPresentAddresses(t *testing.T) {
	_, port, _ := net.SplitHostPort(freeAddress(t))
	named := Address{"tcp", "localhost:" + port}
	b := &balancer{log: zap.NewNop(), entries: [][]*upstream{{{address: named, log: zap.NewNop()}}}}
	ended, end := context.WithCancel(t.Context())
	end()
	b.publish(ended) // the context has ended, so no probe changes what this test sets

	resolve := func(ips []string, want ...string) []*upstream {
		t.Helper()
		b.updateEntry(ended, 0, named, ips)
		var hosts []string
		for _, u := range *b.upstreams.Load() {
			host, _, _ := net.SplitHostPort(u.address.Address)
			hosts = append(hosts, host)
		}
		if !slices.Equal(hosts, want) {
			t.Fatalf("%v gave the runtimes %v; want %v", ips, hosts, want)
		}
		return *b.upstreams.Load()
	}
	resolve([]string{"127.0.0.1"}, "localhost")
	two := resolve([]string{"::1", "127.0.0.1", "::1"}, "127.0.0.1", "::1")
	if two[0].isUp() || two[1].isUp() {
		t.Error("a new address takes calls before any probe")
	}
	two[0].down.Store(false)
	if next := resolve([]string{"127.0.0.2", "127.0.0.1"}, "127.0.0.1", "127.0.0.2"); next[0] != two[0] {
		t.Error("an address that stayed lost its connections")
	}
	resolve(nil, "127.0.0.1", "127.0.0.2") // a failed lookup keeps the old addresses while one is up
	two[0].down.Store(true)
	resolve(nil, "localhost")
}
