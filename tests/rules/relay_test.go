package rules

import (
	"io"
	"net"
	"sync"
	"testing"
)

type linkState int

const (
	up     linkState = iota
	down             // connections are closed
	silent           // connections stay open, and what is sent on them is lost
)

// relay is a TCP proxy on loopback between a runtime and the test's database.
type relay struct {
	listener net.Listener
	target   string

	mu    sync.Mutex
	state linkState
	conns []net.Conn
}

func newRelay(t *testing.T, target string) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{listener: listener, target: target}
	t.Cleanup(func() {
		listener.Close()
		r.set(down)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.join(client)
		}
	}()
	return r
}

func (r *relay) address() string { return r.listener.Addr().String() }

// set changes the link's state. Every state except silent closes the existing connections.
func (r *relay) set(state linkState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = state
	if state != silent {
		for _, conn := range r.conns {
			conn.Close()
		}
		r.conns = nil
	}
}

func (r *relay) join(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == down {
		client.Close()
		return
	}
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		client.Close()
		return
	}
	r.conns = append(r.conns, client, server)
	go r.carry(client, server)
	go r.carry(server, client)
}

func (r *relay) carry(from, to net.Conn) {
	_, _ = io.Copy(lossy{r, to}, from) // either end closing is the normal way out
	to.Close()
}

type lossy struct {
	relay *relay
	to    io.Writer
}

func (l lossy) Write(data []byte) (int, error) {
	l.relay.mu.Lock()
	state := l.relay.state
	l.relay.mu.Unlock()
	if state == silent {
		return len(data), nil
	}
	return l.to.Write(data)
}
