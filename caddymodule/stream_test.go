package caddymodule

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestEventsArriveAsTheyAreProduced(t *testing.T) {
	const idleTimeout = 2 * time.Second // the request and each write must fit in it too
	events := make(chan string)
	runtime := startRecorder(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for {
			w.(http.Flusher).Flush()
			select {
			case event := <-events:
				if event == "" {
					return
				}
				_, _ = io.WriteString(w, event)
			case <-r.Context().Done():
				return
			}
		}
	})
	gateway := startCaddy(t, "dewee "+runtime.address(),
		fmt.Sprintf("timeouts {\nread_header %[1]s\nread_body_idle %[1]s\nwrite_idle %[1]s\nidle %[1]s\n}", idleTimeout))

	socket := open(t, gateway, "POST /mcp/server", "Accept-Encoding: gzip", "Content-Length: 2")
	write(t, socket, "{}")
	got := receive(t, socket)
	if encoding := got.header.Get("Content-Encoding"); encoding != "" {
		t.Errorf("the stream is encoded as %s", encoding)
	}
	for _, event := range []string{"data: one\n", "data: " + strings.Repeat("x", 3*connBufferSize) + "\n"} {
		events <- event
		if line, err := got.body.ReadString('\n'); line != event {
			t.Fatalf("got %.20q, %v; want %.20q", line, err, event)
		}
		time.Sleep(idleTimeout * 5 / 4) // a silent stream outlasts every timeout
	}
	events <- ""
	if rest := got.text(t); rest != "" {
		t.Errorf("the stream ends with %q", rest)
	}
}

func TestDisconnectCancelsTheCall(t *testing.T) {
	for name, call := range map[string]struct {
		header, body string
		streaming    bool
	}{
		"before the reply":     {"Content-Length: 2", "{}", false},
		"during a stream":      {"Content-Length: 2", "{}", true},
		"after a chunked body": {"Transfer-Encoding: chunked", "2\r\n{}\r\n0\r\n\r\n", true},
		"during the body":      {"Transfer-Encoding: chunked", "2\r\n{}\r\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			arrived, cancelled := make(chan struct{}), make(chan struct{})
			gateway, _ := startPair(t, func(w http.ResponseWriter, r *http.Request) {
				close(arrived)
				_, _ = io.Copy(io.Discard, r.Body)
				if call.streaming {
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
				close(cancelled)
			})
			socket := open(t, gateway, "POST /mcp/server", call.header)
			write(t, socket, call.body)
			await(t, arrived, "the call")
			if call.streaming {
				receive(t, socket)
			}
			socket.Close()
			await(t, cancelled, "the cancellation")
		})
	}
}

func TestEarlyAnswerReachesTheCaller(t *testing.T) {
	gateway, _ := startPair(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	})
	for target, want := range map[string]int{"/mcp/server": http.StatusRequestEntityTooLarge, "/mcp/bridge": http.StatusNotFound} {
		check := func(caller string, status int) {
			t.Helper()
			if status != want {
				t.Errorf("%s, %s: status %d; want %d", target, caller, status, want)
			}
		}

		stalled := open(t, gateway, "POST "+target, "Transfer-Encoding: chunked")
		write(t, stalled, "2\r\n{}\r\n")
		check("a body that stalls", receive(t, stalled).status)

		const size = 16 << 20 // more than the sockets hold
		eager := open(t, gateway, "POST "+target, fmt.Sprint("Content-Length: ", size))
		write(t, eager, strings.Repeat("x", size))
		check("sends everything before it reads", receive(t, eager).status)

		for protocol, client := range clients(t) {
			for range 10 {
				reply, err := client.Post("http://"+gateway+target, "text/plain", endless{})
				if err != nil {
					t.Fatalf("%s, %s: %v", target, protocol, err)
				}
				reply.Body.Close()
				check("an endless body over "+protocol, reply.StatusCode)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestFaultyBodiesAreTheCallersFault(t *testing.T) {
	runtime := startRecorder(t, echo)
	gateway := startCaddy(t, "dewee "+runtime.address(), "timeouts {\nread_body_idle 200ms\n}")
	for _, header := range []string{"Content-Length: 10", "Content-Length: 1000000", "Transfer-Encoding: chunked"} {
		roundTrip(t, gateway, "POST /mcp/server", header).expect(t, http.StatusRequestTimeout, "request_timeout")
	}
	// The body is sent in the same write as the headers, so the idle timeout cannot expire first.
	roundTrip(t, gateway, "POST /mcp/server", "Transfer-Encoding: chunked", "", "not a length").expect(t, http.StatusBadRequest, "bad_request")
}

func TestBrokenReplyIsNotPassedOffAsWhole(t *testing.T) {
	gateway, _ := startPair(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "the first half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	if body, err := io.ReadAll(roundTrip(t, gateway, "GET /v1/backup").body); err == nil {
		t.Errorf("%q ended cleanly", body)
	}
}
