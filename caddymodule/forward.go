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

// forward sends r to a runtime and copies the response to w. It returns an error only if nothing
// has been written to w yet.
//
// net/http writes the request and parses the response, but on this goroutine. http.Transport would
// hand each call to two other goroutines, and with Caddy's reverse_proxy on top the hop would take
// about twice the CPU.
func (h *Handler) forward(w http.ResponseWriter, r *http.Request, target string) error {
	out := newUpstreamRequest(r, target)
	if h.DisableConsole {
		out.Header["X-Forwarded-Console"] = []string{"off"} // so that no page links to the console
	}
	if out.ContentLength < 0 || out.ContentLength > maxInlineBody {
		return h.forwardStreamed(w, r, out)
	}

	c, err := h.sendInline(r, out)
	if err != nil {
		return err
	}
	defer c.release()
	resp, err := c.readResponse(out) //nolint:bodyclose // closing would read the body to its end; release closes the socket
	if err != nil {
		return err
	}
	copyResponse(w, r, resp, c)
	c.reusable = !resp.Close
	return nil
}

// connect gets a connection and begins r's call on it. The connection must be released.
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

// sendInline buffers the whole request before it takes a connection, so that a slow client does not
// tie up a connection to the runtime.
func (h *Handler) sendInline(r, out *http.Request) (*conn, error) {
	buf := requestBuffers.Get().(*bytes.Buffer)
	defer requestBuffers.Put(buf)
	buf.Reset()
	if err := out.Write(buf); err != nil {
		return nil, cmp.Or(bodyReadError(out), errBadBody)
	}
	c, err := h.connect(r)
	if err != nil {
		return nil, err
	}
	// If the write fails, readResponse either finds an early response or fails too.
	_, _ = c.socket.Write(buf.Bytes())
	return c, nil
}

func (h *Handler) forwardStreamed(w http.ResponseWriter, r, out *http.Request) error {
	c, err := h.connect(r)
	if err != nil {
		return err
	}
	defer c.release()
	upload := startUpload(c, out)
	resp, err := c.readResponse(out) //nolint:bodyclose // closing would read the body to its end; release closes the socket
	if err != nil && r.Context().Err() != nil {
		// A body timeout cancels the request just before the upload records its error.
		upload.wait()
	}
	complete, bodyErr := upload.result()
	if err != nil {
		return cmp.Or(bodyErr, err)
	}
	if !complete {
		prepareEarlyResponse(w, r)
	}
	copyResponse(w, r, resp, c)
	c.reusable = complete && !resp.Close
	// Draining would delay a response of unknown length, which ends only when the handler returns.
	if !complete && resp.ContentLength >= 0 {
		c.close()
		drainBody(w, r)
	}
	return nil
}

// newUpstreamRequest builds the request for the runtime. It reuses and modifies r's header map.
func newUpstreamRequest(r *http.Request, target string) *http.Request {
	header := r.Header
	dropHopHeaders(header)
	for name := range header {
		// A client can forge these headers, and the runtime already knows its own origin.
		if name == "Forwarded" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			delete(header, name)
		}
	}
	if address, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string); address != "" {
		header["X-Forwarded-For"] = []string{address}
	}
	if _, ok := header["User-Agent"]; !ok {
		header["User-Agent"] = nil // or net/http would add its own
	}

	out := &http.Request{
		Method:        r.Method,
		URL:           &url.URL{Opaque: target}, // written as it is, never re-encoded
		Host:          r.Host,
		Header:        header,
		ContentLength: r.ContentLength,
	}
	if r.ContentLength != 0 {
		out.Body = &requestBody{body: r.Body}
	}
	return out
}

// copyResponse copies the runtime's response to the client. If the copy fails, it aborts the
// response, so that the client cannot mistake a truncated body for a complete one.
func copyResponse(w http.ResponseWriter, r *http.Request, resp *http.Response, c *conn) {
	dropHopHeaders(resp.Header)
	header := w.Header()
	delete(header, "Server")
	if _, ok := header["Content-Type"]; !ok {
		header["Content-Type"] = nil // or net/http would guess one
	}
	for name, values := range resp.Header {
		if existing := header[name]; len(existing) > 0 {
			values = append(existing, values...)
		}
		header[name] = values
	}
	w.WriteHeader(resp.StatusCode)

	if err := c.copyBody(w, resp); err != nil && !endedByShutdown(r, resp) {
		panic(http.ErrAbortHandler)
	}
}

// dropHopHeaders removes the hop-by-hop headers, which apply to one connection only.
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
