package connection

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// After maxTimeouts in a row, a server is taken to be stuck.
	maxTimeouts   = 3
	cancelTimeout = 5 * time.Second
	// maxRounds is how often a server may put a call off and ask for it again.
	maxRounds = 5
)

// params are those of every request that is sent.
type params struct {
	Meta          map[string]any          `json:"_meta,omitzero"`
	Cursor        string                  `json:"cursor,omitzero"`
	Name          string                  `json:"name,omitzero"`
	Arguments     jsontext.Value          `json:"arguments,omitzero"`
	RequestState  *string                 `json:"requestState,omitzero"`
	Notifications *mcp.SubscriptionFilter `json:"notifications,omitzero"`

	mirrored *mcp.Tool // the tool, if it wants arguments repeated in headers
}

// untouchedError is a failure before the server took the request up, so that a new connection may try it again.
type untouchedError struct{ error }

func (e untouchedError) Unwrap() error { return e.error }

// Untouched reports whether the server cannot have begun a call that failed with err.
func Untouched(err error) bool {
	_, untouched := errors.AsType[untouchedError](err)
	return untouched
}

// lenient reads what servers write. A string cut in the middle of a character is common, and no reason to lose a result.
var lenient = jsontext.AllowInvalidUTF8(true)

// Result is a tool's answer, as MCP has it.
type Result struct {
	Content    jsontext.Value `json:"content" doc:"An array of MCP content blocks."`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
	IsError    bool           `json:"isError"`
}

// Call calls a tool, which is as the server last listed it.
func (c *Conn) Call(ctx context.Context, tool *Tool, arguments jsontext.Value) (Result, error) {
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
	result, err := c.call(ctx, tool, arguments)
	c.recordOutcome(ctx, err)
	return result, err
}

func (c *Conn) call(ctx context.Context, tool *Tool, arguments jsontext.Value) (Result, error) {
	asked := params{Name: tool.Name, Arguments: arguments, mirrored: tool.mirrored}
	for round := range maxRounds {
		raw, err := c.request(ctx, mcp.MethodToolsCall, asked)
		if untouched, ok := errors.AsType[untouchedError](err); ok && round > 0 {
			err = untouched.error // the server has begun the call, in an earlier round
		}
		if err != nil {
			return Result{}, err
		}
		var answer struct {
			Result

			Type     string                    `json:"resultType"`
			Requests map[string]jsontext.Value `json:"inputRequests"`
			State    *string                   `json:"requestState"`
		}
		switch err := json.Unmarshal(raw, &answer); {
		case err != nil:
			return Result{}, c.target.nonsense("answered with something that is not a tool's result")
		case answer.Type == "" || answer.Type == "complete":
			return c.checked(answer.Result)
		case answer.Type != "input_required" || len(answer.Requests) > 0:
			return Result{}, toolRefusalError{c.target.nonsense("wants more input for this call, which nobody here can give")}
		}
		asked.RequestState = answer.State
	}
	return Result{}, c.target.nonsense("put the call off %d times", maxRounds)
}

func (c *Conn) checked(result Result) (Result, error) {
	if result.Structured.Kind() == 'n' {
		result.Structured = nil
	}
	if kind := result.Content.Kind(); (kind == 0 || kind == 'n') && (result.Structured != nil || result.IsError) {
		result.Content = jsontext.Value("[]")
	}
	if result.Content.Kind() != '[' {
		return Result{}, c.target.nonsense("answered with a result that has no list of content")
	}
	return result, nil
}

// request sends one request, and returns its result as valid JSON.
func (c *Conn) request(ctx context.Context, method mcp.MCPMethod, asked params) (jsontext.Value, error) {
	if c.life.Err() != nil {
		return nil, untouchedError{context.Cause(c.life)}
	}
	request, err := c.compose(method, asked)
	if err != nil {
		return nil, err
	}
	session := c.target.SSE || c.wire.GetSessionId() != ""
	ctx, receipt := withReceipt(ctx)
	response, err := c.wire.SendRequest(ctx, request)
	status := int(receipt.status.Load())
	switch {
	case err != nil && ctx.Err() != nil:
		c.abandon(ctx, request.ID)
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, c.undelivered(ctx, err, status, session)
	case response.Error != nil:
		c.timeouts.Store(0)
		return nil, c.refused(method, response.Error, status, session)
	}
	c.timeouts.Store(0)
	result := jsontext.Value(response.Result)
	if result.Kind() != '{' || (!result.IsValid() && result.Format(lenient, jsontext.PreserveRawStrings(false)) != nil) {
		return nil, c.target.nonsense("answered %s with something that is not a result", method)
	}
	return result, nil
}

func (c *Conn) compose(method mcp.MCPMethod, asked params) (transport.JSONRPCRequest, error) {
	asked.Meta = c.meta
	encoded, err := json.Marshal(&asked)
	request := transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(c.lastID.Add(1)), Method: string(method), Params: stdjson.RawMessage(encoded),
	}
	if err != nil || !c.routesByHeader() {
		return request, err
	}
	request.Header = http.Header{}
	for name, value := range mcp.StandardHeaders(c.version, method, encoded) {
		request.Header.Set(name, value)
	}
	if asked.mirrored != nil {
		for name, value := range mcp.GenerateParamHeaders(asked.mirrored, encoded) {
			request.Header.Set(name, value)
		}
	}
	return request, nil
}

// routesByHeader reports whether this is the 2026 protocol over HTTP.
func (c *Conn) routesByHeader() bool { return c.meta != nil && c.target.Spawn == nil }

// sessionEnded recognises a server that has forgotten us. Many say so with 400, where the specification has 404.
func sessionEnded(status int, words string) bool {
	return status == http.StatusNotFound || (status == http.StatusBadRequest && strings.Contains(strings.ToLower(words), "session"))
}

func (c *Conn) undelivered(ctx context.Context, err error, status int, session bool) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" && status == 0 {
		c.spent.Store(true)
		return untouchedError{c.target.explain("cannot be reached", err)}
	}
	forgotten := errors.Is(err, transport.ErrSessionTerminated)
	switch _, told := errors.AsType[*fault.Error](err); {
	case session && sessionEnded(status, err.Error()), forgotten && status == 0:
		c.spent.Store(true)
		return untouchedError{c.target.fail(fault.KindUnavailable, CodeUnavailable, "does not keep the session that it opened")}
	case status == http.StatusNotFound:
		c.spent.Store(true)
		return c.target.fail(fault.KindUnavailable, CodeUnavailable, "answered with HTTP 404")
	case forgotten, status == 0 && !told:
		c.spent.Store(true)
	}
	if status >= http.StatusBadRequest {
		return c.failure(ctx, "answered with an error", err)
	}
	return c.failure(ctx, "gave no answer", err)
}

func (c *Conn) refused(method mcp.MCPMethod, refusal *mcp.JSONRPCErrorDetails, status int, session bool) error {
	kind := fault.KindUnavailable
	if refusal.Code == mcp.INVALID_PARAMS {
		kind = fault.KindInvalid
	}
	err := c.target.fail(kind, CodeError, "answered with error %d: %s", refusal.Code, refusal.Message)
	_, otherVersion := errors.AsType[mcp.UnsupportedProtocolVersionError](refusal.AsError())
	if otherVersion || (session && sessionEnded(status, refusal.Message)) {
		c.spent.Store(true)
		return untouchedError{err}
	}
	switch {
	case status >= http.StatusInternalServerError:
		return c.target.fail(kind, CodeError, "answered with HTTP %d and error %d: %s", status, refusal.Code, refusal.Message)
	case method == mcp.MethodToolsCall && status <= http.StatusBadRequest && refusal.Code != mcp.INTERNAL_ERROR:
		return toolRefusalError{err}
	}
	return err
}

// abandon tells the server to stop, unless the end of the HTTP request already has.
func (c *Conn) abandon(ctx context.Context, id mcp.RequestId) {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && c.timeouts.Add(1) >= maxTimeouts {
		c.spent.Store(true)
	}
	if c.routesByHeader() || c.life.Err() != nil {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(c.life, cancelTimeout)
		defer cancel()
		c.wire.SendNotification(ctx, mcp.JSONRPCNotification{ //nolint:errcheck // a courtesy
			JSONRPC: mcp.JSONRPC_VERSION,
			Notification: mcp.Notification{
				Method: string(mcp.MethodNotificationCancelled),
				Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": id}},
			},
		})
	}()
}
