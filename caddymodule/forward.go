package caddymodule

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// maxInlineBody is the largest request body that is sent with its headers in
// one write. That covers nearly every MCP call.
const maxInlineBody = 32 << 10

var requestBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// forward sends r to a runtime and relays the reply. It returns an error only
// while the caller is still unanswered.
//
// net/http writes the request and parses the reply, but on this goroutine:
// http.Transport hands each call to two others, and with Caddy's reverse_proxy
// on top the hop takes about twice the CPU.
func (h *Handler) forward(w http.ResponseWriter, r *http.Request, target string) error {
	out := outgoing(r, target)
	if h.DisableConsole {
		out.Header["X-Forwarded-Console"] = []string{"off"} // so that no page links to it
	}
	if out.ContentLength < 0 || out.ContentLength > maxInlineBody {
		return h.forwardStreamed(w, r, out)
	}

	c, err := h.sendInline(r, out)
	if err != nil {
		return err
	}
	defer c.release()
	reply, err := c.readReply(out) //nolint:bodyclose // closing would read the body to its end; release closes the socket
	if err != nil {
		return err
	}
	relay(w, r, reply, c)
	c.reusable = !reply.Close
	return nil
}

// connect begins r's call on a connection that must be released.
func (h *Handler) connect(r *http.Request) (*conn, error) {
	c, err := h.runtimes.connect(context.WithoutCancel(r.Context()))
	if err != nil {
		return nil, err
	}
	if r.ProtoMajor == 1 && !isSubscription(r) {
		c.beginWith(r.Context(), c.closeUnlessHalfClosed)
	} else {
		c.begin(r.Context())
	}
	return c, nil
}

// sendInline takes a connection only once it has the whole request, so a slow
// caller holds nothing of the runtime's.
func (h *Handler) sendInline(r, out *http.Request) (*conn, error) {
	wire := requestBuffers.Get().(*bytes.Buffer)
	defer requestBuffers.Put(wire)
	wire.Reset()
	if err := out.Write(wire); err != nil {
		return nil, cmp.Or(bodyFault(out), errBadBody)
	}
	c, err := h.connect(r)
	if err != nil {
		return nil, err
	}
	// If this fails, reading the reply either finds an early answer or fails too.
	_, _ = c.socket.Write(wire.Bytes())
	return c, nil
}

func (h *Handler) forwardStreamed(w http.ResponseWriter, r, out *http.Request) error {
	c, err := h.connect(r)
	if err != nil {
		return err
	}
	defer c.release()
	sending := startUpload(c, out)
	reply, err := c.readReply(out) //nolint:bodyclose // closing would read the body to its end; release closes the socket
	if err != nil && r.Context().Err() != nil {
		// A body that times out cancels the request just before it says why.
		sending.await()
	}
	complete, bodyErr := sending.result()
	if err != nil {
		return cmp.Or(bodyErr, err)
	}
	if !complete {
		answerEarly(w, r)
	}
	relay(w, r, reply, c)
	c.reusable = complete && !reply.Close
	// A reply of unknown length ends only when the handler returns.
	if !complete && reply.ContentLength >= 0 {
		c.close()
		linger(w, r)
	}
	return nil
}

// outgoing returns the request that the runtime gets. It takes over r's headers.
func outgoing(r *http.Request, target string) *http.Request {
	header := r.Header
	dropHopHeaders(header)
	for name := range header {
		// Claims about the route so far. The runtime knows its own origin.
		if name == "Forwarded" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			delete(header, name)
		}
	}
	if address, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string); address != "" {
		header["X-Forwarded-For"] = []string{address}
	}
	if _, ok := header["User-Agent"]; !ok {
		header["User-Agent"] = nil // or net/http would name itself as the client
	}

	out := &http.Request{
		Method:        r.Method,
		URL:           &url.URL{Opaque: target}, // written as it is, never re-encoded
		Host:          r.Host,
		Header:        header,
		ContentLength: r.ContentLength,
	}
	if r.ContentLength != 0 {
		out.Body = &callerBody{body: r.Body}
	}
	return out
}

// relay copies a whole reply to the caller, or aborts the response so that part
// of one is never taken for the whole.
func relay(w http.ResponseWriter, r *http.Request, reply *http.Response, c *conn) {
	dropHopHeaders(reply.Header)
	header := w.Header()
	delete(header, "Server")
	if _, ok := header["Content-Type"]; !ok {
		header["Content-Type"] = nil // or net/http would guess one
	}
	for name, values := range reply.Header {
		if earlier := header[name]; len(earlier) > 0 {
			values = append(earlier, values...)
		}
		header[name] = values
	}
	w.WriteHeader(reply.StatusCode)

	if err := c.copyBody(w, reply); err != nil && !endedByStop(r, reply) {
		panic(http.ErrAbortHandler)
	}
}

// dropHopHeaders removes the headers that concern one connection only.
func dropHopHeaders(header http.Header) {
	for _, names := range header["Connection"] {
		for name := range strings.SplitSeq(names, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for name := range header {
		switch name {
		case "Connection", "Expect", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
			"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
			delete(header, name)
		}
	}
}
