package caddymodule

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestRuntimeDown(t *testing.T) {
	gateway := startCaddy(t, "dewee "+freeAddress(t), "")
	roundTrip(t, gateway, "GET /health").expect(t, http.StatusServiceUnavailable, "runtime_unavailable")
	roundTrip(t, gateway, "POST /mcp/server", "Transfer-Encoding: chunked").expect(t, http.StatusServiceUnavailable, "runtime_unavailable")
	roundTrip(t, gateway, "GET /mcp/bridge").expect(t, http.StatusNotFound, "not_found")
}

func TestConnectionsAreReusedWhileOpen(t *testing.T) {
	gateway, runtime := startPair(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) })
	first := roundTrip(t, gateway, "POST /mcp").text(t)
	if second := roundTrip(t, gateway, "POST /mcp").text(t); second != first {
		t.Errorf("two calls came from %s and %s", first, second)
	}
	runtime.CloseClientConnections()
	if status := roundTrip(t, gateway, "POST /mcp").status; status != http.StatusOK {
		t.Errorf("status %d after the runtime closed its idle connections", status)
	}
}

func TestWhatWasSentIsNeverRetried(t *testing.T) {
	var calls atomic.Int32
	crash := func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" {
			calls.Add(1)
			panic(http.ErrAbortHandler)
		}
	}
	gateway := startCaddy(t, "dewee "+startRecorder(t, crash).address()+" "+startRecorder(t, crash).address(), "")
	for _, method := range []string{"GET", "POST"} {
		for range 2 {
			roundTrip(t, gateway, "GET /health") // net/http would retry a GET on a reused connection
		}
		roundTrip(t, gateway, method+" /mcp").expect(t, http.StatusBadGateway, "bad_gateway")
		if n := calls.Swap(0); n != 1 {
			t.Errorf("%s was sent %d times", method, n)
		}
	}
}

func TestCallsGoToReadyRuntimesInTurn(t *testing.T) {
	replica := func(name string, draining *atomic.Bool) string {
		return startRecorder(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/readyz" && draining.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = io.WriteString(w, name)
		}).address()
	}
	var aDraining, bDraining atomic.Bool
	gateway := startCaddy(t, "dewee "+freeAddress(t)+" "+replica("a", &aDraining)+" "+replica("b", &bDraining), "")

	// awaitShares waits until a and b serve these shares of four calls. Every call must be served,
	// even though the first upstream is down.
	awaitShares := func(wantA, wantB int) {
		t.Helper()
		for deadline := time.Now().Add(waitTimeout); ; time.Sleep(maintainInterval / 5) {
			served := map[string]int{}
			for range 4 {
				socket := open(t, gateway, "POST /mcp/server", "Content-Length: 2")
				write(t, socket, "{}")
				served[receive(t, socket).text(t)]++
			}
			if served["a"] == wantA && served["b"] == wantB {
				return
			}
			if served["a"]+served["b"] != 4 || time.Now().After(deadline) {
				t.Fatalf("served %v; want a %d and b %d", served, wantA, wantB)
			}
		}
	}
	awaitShares(2, 2)
	aDraining.Store(true)
	awaitShares(0, 4)
	bDraining.Store(true)
	awaitShares(4, 0) // if none is ready, the first that accepts a connection gets every call
	aDraining.Store(false)
	bDraining.Store(false)
	awaitShares(2, 2)
}
