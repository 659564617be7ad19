package connection

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// The limits of one server's list of tools.
const (
	MaxTools        = 1000
	MaxListingBytes = 8 << 20
	maxPages        = 200
	maxNameLength   = 256
)

const (
	// toolsTTL is how long a cached list of tools is used if the server sends no change notification.
	toolsTTL = time.Minute
	// refetchDelay is the minimum time between the fetches that change notifications trigger.
	refetchDelay = time.Second
)

// Tool is what a model is told about a tool. Keep the fields sorted: Definition must have sorted keys.
type Tool struct {
	Annotations  jsontext.Value `json:"annotations,omitzero"`
	Description  string         `json:"description,omitzero"`
	InputSchema  jsontext.Value `json:"inputSchema,omitzero"`
	Name         string         `json:"name"`
	OutputSchema jsontext.Value `json:"outputSchema,omitzero"`
	Title        string         `json:"title,omitzero"`

	// Digest and Size are the hash and the length of Definition.
	Digest string `json:"-"`
	Size   int    `json:"-"`

	headerParams *mcp.Tool // set if some arguments must also be sent as HTTP headers
}

var sortKeys = jsontext.ReorderRawObjects(true)

// ParseTool parses a tool's definition, as found in the result of tools/list.
func ParseTool(definition jsontext.Value) (*Tool, error) {
	tool := new(Tool)
	if json.Unmarshal(definition, tool) != nil || tool.Name == "" || text.CheckLine("", tool.Name, maxNameLength) != nil {
		return nil, errors.New("it is not the definition of a tool")
	}
	if tool.InputSchema.Kind() != '{' {
		tool.InputSchema = jsontext.Value(`{"type":"object"}`)
	}
	sum := sha256.New()
	encoder := jsontext.NewEncoder(sum, sortKeys)
	err := json.MarshalEncode(encoder, tool)
	tool.Digest, tool.Size = hex.EncodeToString(sum.Sum(nil)[:16]), int(encoder.OutputOffset())-len("\n")
	return tool, err
}

// Definition returns the tool as canonical JSON, whatever key order and spacing the server used. It
// is encoded on demand, because storing it would double the memory of every tool.
func (t *Tool) Definition() jsontext.Value {
	definition, _ := json.Marshal(t, sortKeys) // cannot fail: ParseTool has already encoded t
	return definition
}

// Listing is a server's tools by name. It is immutable.
type Listing map[string]*Tool

// toolCache holds the tools that a connection last fetched.
type toolCache struct {
	fetching chan struct{} // a lock, held during a fetch
	changed  chan struct{} // wakes watchTools
	changes  atomic.Int64  // counts change notifications
	last     atomic.Pointer[toolFetch]
}

type toolFetch struct {
	listing Listing // if err is set, the result of the last successful fetch
	err     error
	started time.Time
	changes int64 // toolCache.changes when the fetch started
}

func newToolCache() toolCache {
	return toolCache{fetching: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
}

// Tools returns the server's tools. It reuses the last fetch only if that started after since, after the server's
// last change notification, and within toolsTTL. With an error, it may also return the previous list.
func (c *Conn) Tools(ctx context.Context, since time.Time) (Listing, error) {
	isFresh := func(r *toolFetch) bool {
		return r != nil && r.changes == c.tools.changes.Load() && r.started.After(since) && time.Since(r.started) < toolsTTL
	}
	if last := c.tools.last.Load(); isFresh(last) {
		return last.listing, last.err
	}
	select {
	case c.tools.fetching <- struct{}{}:
		defer func() { <-c.tools.fetching }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	last := c.tools.last.Load()
	if isFresh(last) {
		return last.listing, last.err
	}
	next := &toolFetch{started: time.Now(), changes: c.tools.changes.Load()}
	next.listing, next.err = c.fetchTools(ctx)
	c.recordOutcome(ctx, next.err)
	if next.err == nil && c.target.OnTools != nil {
		if err := c.target.OnTools(ctx, next.listing); err != nil {
			return nil, err
		}
	}
	if next.err != nil {
		if last == nil || ctx.Err() != nil || !c.usable() {
			return nil, next.err
		}
		next.listing = last.listing
	}
	c.tools.last.Store(next)
	return next.listing, next.err
}

func (c *Conn) fetchTools(ctx context.Context) (Listing, error) {
	listing, size := Listing{}, 0
	if c.capabilities.Tools == nil && (c.capabilities.Resources != nil || c.capabilities.Prompts != nil) {
		return listing, nil
	}
	for cursor, seen := "", map[string]bool{}; !seen[cursor] && len(seen) < maxPages; {
		seen[cursor] = true
		raw, err := c.send(ctx, mcp.MethodToolsList, params{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		if size += len(raw); size > MaxListingBytes {
			return nil, c.target.protocolError("has a list of tools of more than %d MiB", MaxListingBytes>>20)
		}
		var page struct {
			Tools []jsontext.Value `json:"tools"`
			Next  string           `json:"nextCursor"`
		}
		if json.Unmarshal(raw, &page) != nil || page.Tools == nil {
			return nil, c.target.protocolError("answered with something that is not a list of tools")
		}
		for _, definition := range page.Tools {
			// Skip an invalid definition, so that the server's other tools stay usable.
			if tool, err := ParseTool(definition); err == nil && listing[tool.Name] == nil && c.parseHeaderParams(tool) {
				listing[tool.Name] = tool
			}
			if len(listing) > MaxTools {
				return nil, c.target.protocolError("has more than %d tools", MaxTools)
			}
		}
		if cursor = page.Next; cursor == "" {
			return listing, nil
		}
	}
	return nil, c.target.protocolError("has a list of tools whose pages never end")
}

// parseHeaderParams records whether the tool wants arguments copied into HTTP headers. It returns false
// if the x-mcp-header annotations are invalid, in which case the specification says to drop the tool.
func (c *Conn) parseHeaderParams(tool *Tool) (valid bool) {
	if !c.isModernHTTP() || !bytes.Contains(tool.Definition(), []byte(`"x-mcp-header"`)) {
		return true
	}
	tool.headerParams = &mcp.Tool{Name: tool.Name, RawInputSchema: stdjson.RawMessage(tool.InputSchema)}
	return mcp.ValidateParamHeaderAnnotations(tool.headerParams) == nil
}

// onNotification runs on the transport's read loop, so it must not block. The acknowledgement of a subscription
// counts as a change, because the tools may have changed unannounced before the subscription began.
func (c *Conn) onNotification(notification mcp.JSONRPCNotification) {
	if method := notification.Method; method == mcp.MethodNotificationToolsListChanged || method == "notifications/subscriptions/acknowledged" {
		c.tools.changes.Add(1)
		select {
		case c.tools.changed <- struct{}{}:
		default:
		}
	}
}

func (c *Conn) watchTools() {
	for {
		select {
		case <-c.tools.changed:
		case <-c.ctx.Done():
			return
		}
		ctx, cancel := c.target.WithTimeout(c.ctx)
		c.Tools(ctx, time.Time{}) //nolint:errcheck // the next caller gets the same error
		cancel()
		c.sleep(refetchDelay)
	}
}

// subscribe requests change notifications under the 2026 protocol. Legacy servers send them unasked.
func (c *Conn) subscribe() {
	if c.meta == nil || c.capabilities.Tools == nil || !c.capabilities.Tools.ListChanged {
		return
	}
	for delay := time.Second; c.ctx.Err() == nil; delay = min(2*delay, toolsTTL) {
		req, err := c.newRequest(mcp.MethodSubscriptionsListen, params{Notifications: &mcp.SubscriptionFilter{ToolsListChanged: true}})
		if err != nil {
			return
		}
		c.transport.SendRequest(c.ctx, req) //nolint:errcheck // however the stream ends, it is opened again
		c.sleep(delay)
	}
}

func (c *Conn) sleep(delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-c.ctx.Done():
	}
}
