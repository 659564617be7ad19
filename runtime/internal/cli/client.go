package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/localsocket"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	requestTimeout = 3 * time.Minute
	anyTime        = 0
	maxReplyBytes  = 64 << 20
	// maxLimitWaits is how many seconds a request waits for room under its key's limits.
	maxLimitWaits = 60
)

// A client calls the /v1 API of one instance.
type client struct {
	http   *http.Client
	origin string
	token  string
	tenant string
}

func newClient(origin, token string, transport http.RoundTripper) *client {
	return &client{origin: origin, token: token, http: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// localClient speaks only through the data directory's socket.
func localClient(dataDir, token string) *client {
	return newClient("http://localhost", token, &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return localsocket.Dial(ctx, dataDir) },
	})
}

// route joins a /v1 path, in which each segment stays one segment.
func route(segments ...string) string {
	escaped := []string{"/v1"}
	for _, segment := range segments {
		escaped = append(escaped, url.PathEscape(segment))
	}
	return strings.Join(escaped, "/")
}

// withQuery adds the parameters that have a value.
func withQuery(path string, parameters map[string]string) string {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// call sends body, if not nil, as JSON, and decodes the answer.
func call[Out any](ctx context.Context, c *client, method, path string, body any) (out Out, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return out, fault.Invalid("the input is not valid UTF-8")
		}
	}
	reply, err := c.send(ctx, method, path, "application/json", encoded)
	if err == nil && len(reply) > 0 && json.Unmarshal(reply, &out) != nil {
		err = fmt.Errorf("%s did not answer as Dewee does", c.origin)
	}
	return out, err
}

// send returns the body of a successful answer, and any other as a fault.
func (c *client) send(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	for waits := 0; ; waits++ {
		reply, err := c.open(ctx, method, path, http.Header{"Content-Type": {contentType}}, bytes.NewReader(body))
		if err == nil {
			defer reply.Close()
			return io.ReadAll(io.LimitReader(reply, maxReplyBytes))
		}
		if !isOverLimit(err) || waits == maxLimitWaits {
			return nil, err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// isOverLimit reports whether the key's own limits refused a request, before anything was done.
func isOverLimit(err error) bool {
	refusal, ok := errors.AsType[*fault.Error](err)
	return ok && (refusal.Code == limit.CodeTooOften || refusal.Code == limit.CodeTooManyAtOnce)
}

// stream posts JSON and returns the events that answer it, which may take any time.
func (c *client) stream(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	return c.within(anyTime).open(ctx, http.MethodPost, path, http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}}, bytes.NewReader(body))
}

// within returns a client that gives each request this long.
func (c *client) within(timeout time.Duration) *client {
	copied := *c
	copied.http = new(*c.http)
	copied.http.Timeout = timeout
	return &copied
}

// patient returns a client that outwaits the longest timeout that an external server may have.
func (c *client) patient() *client {
	return c.within(mcpclient.MaxTimeoutSec*time.Second + time.Minute)
}

func (c *client) open(ctx context.Context, method, path string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.origin+path, body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("Authorization", "Bearer "+c.token)
	if c.tenant != "" {
		request.Header.Set(api.TenantHeader, c.tenant)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the instance: %w", errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem httpx.Problem
	if json.UnmarshalRead(io.LimitReader(response.Body, maxReplyBytes), &problem) != nil || problem.Error == "" {
		return nil, fmt.Errorf("%s answered %s, and not as Dewee does: check the URL and its scheme", c.origin, response.Status)
	}
	return nil, fault.New(httpx.Kind(response.StatusCode), problem.Code, "%s", cmp.Or(problem.Message, problem.Error))
}
