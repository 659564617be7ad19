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
	// freshFor bounds how long a change goes unseen if the server does not announce it.
	freshFor = time.Minute
	// changePause spaces out the readings that announcements cause.
	changePause = time.Second
)

// Tool is all that a model is told about a tool. Its fields are sorted, like every object in its Definition.
type Tool struct {
	Annotations  jsontext.Value `json:"annotations,omitzero"`
	Description  string         `json:"description,omitzero"`
	InputSchema  jsontext.Value `json:"inputSchema,omitzero"`
	Name         string         `json:"name"`
	OutputSchema jsontext.Value `json:"outputSchema,omitzero"`
	Title        string         `json:"title,omitzero"`

	// Digest and Size are those of Definition.
	Digest string `json:"-"`
	Size   int    `json:"-"`

	mirrored *mcp.Tool
}

var oneSpelling = jsontext.ReorderRawObjects(true)

// ParseTool reads the definition of a tool.
func ParseTool(definition jsontext.Value) (*Tool, error) {
	tool := new(Tool)
	if json.Unmarshal(definition, tool) != nil || tool.Name == "" || text.CheckLine("", tool.Name, maxNameLength) != nil {
		return nil, errors.New("it is not the definition of a tool")
	}
	if tool.InputSchema.Kind() != '{' {
		tool.InputSchema = jsontext.Value(`{"type":"object"}`)
	}
	sum := sha256.New()
	encoder := jsontext.NewEncoder(sum, oneSpelling)
	err := json.MarshalEncode(encoder, tool)
	tool.Digest, tool.Size = hex.EncodeToString(sum.Sum(nil)[:16]), int(encoder.OutputOffset())-len("\n")
	return tool, err
}

// Definition is the tool as JSON, spelled the same whatever the server's order and spacing.
// It is written on demand, since keeping it would double the memory of every tool.
func (t *Tool) Definition() jsontext.Value {
	definition, _ := json.Marshal(t, oneSpelling) // ParseTool has written it once
	return definition
}

// Listing is a server's tools by name. It is never changed.
type Listing map[string]*Tool

// toolList is what a connection last read.
type toolList struct {
	reading chan struct{} // holds a value while the list is being read
	changed chan struct{}
	changes atomic.Int64 // announced so far
	last    atomic.Pointer[reading]
}

type reading struct {
	listing Listing // the last that could be read
	err     error
	began   time.Time
	changes int64
}

func newToolList() toolList {
	return toolList{reading: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
}

// Tools returns the server's tools as they were at some moment after since, and
// after the last change that it announced. With an error, it returns those that
// were known before, if any.
func (c *Conn) Tools(ctx context.Context, since time.Time) (Listing, error) {
	serves := func(r *reading) bool {
		return r != nil && r.changes == c.tools.changes.Load() && r.began.After(since) && time.Since(r.began) < freshFor
	}
	if last := c.tools.last.Load(); serves(last) {
		return last.listing, last.err
	}
	select {
	case c.tools.reading <- struct{}{}:
		defer func() { <-c.tools.reading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	last := c.tools.last.Load()
	if serves(last) {
		return last.listing, last.err
	}
	next := &reading{began: time.Now(), changes: c.tools.changes.Load()}
	next.listing, next.err = c.readTools(ctx)
	c.recordOutcome(ctx, next.err)
	if next.err == nil && c.target.Listed != nil {
		if err := c.target.Listed(ctx, next.listing); err != nil {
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

func (c *Conn) readTools(ctx context.Context) (Listing, error) {
	listing, size := Listing{}, 0
	if c.capabilities.Tools == nil && (c.capabilities.Resources != nil || c.capabilities.Prompts != nil) {
		return listing, nil
	}
	for cursor, seen := "", map[string]bool{}; !seen[cursor] && len(seen) < maxPages; {
		seen[cursor] = true
		raw, err := c.request(ctx, mcp.MethodToolsList, params{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		if size += len(raw); size > MaxListingBytes {
			return nil, c.target.nonsense("has a list of tools of more than %d MiB", MaxListingBytes>>20)
		}
		var page struct {
			Tools []jsontext.Value `json:"tools"`
			Next  string           `json:"nextCursor"`
		}
		if json.Unmarshal(raw, &page) != nil || page.Tools == nil {
			return nil, c.target.nonsense("answered with something that is not a list of tools")
		}
		for _, definition := range page.Tools {
			// One broken definition does not cost the others.
			if tool, err := ParseTool(definition); err == nil && listing[tool.Name] == nil && c.readMirroring(tool) {
				listing[tool.Name] = tool
			}
			if len(listing) > MaxTools {
				return nil, c.target.nonsense("has more than %d tools", MaxTools)
			}
		}
		if cursor = page.Next; cursor == "" {
			return listing, nil
		}
	}
	return nil, c.target.nonsense("has a list of tools whose pages never end")
}

// readMirroring notes which arguments go in headers too. The specification rules out a tool that asks for that wrongly.
func (c *Conn) readMirroring(tool *Tool) (valid bool) {
	if !c.routesByHeader() || !bytes.Contains(tool.Definition(), []byte(`"x-mcp-header"`)) {
		return true
	}
	tool.mirrored = &mcp.Tool{Name: tool.Name, RawInputSchema: stdjson.RawMessage(tool.InputSchema)}
	return mcp.ValidateParamHeaderAnnotations(tool.mirrored) == nil
}

// notified runs on the transport's reader, so it only takes note. A subscription's
// acknowledgement counts as a change, since any before it went unannounced.
func (c *Conn) notified(notification mcp.JSONRPCNotification) {
	if method := notification.Method; method == mcp.MethodNotificationToolsListChanged || method == "notifications/subscriptions/acknowledged" {
		c.tools.changes.Add(1)
		select {
		case c.tools.changed <- struct{}{}:
		default:
		}
	}
}

func (c *Conn) followChanges() {
	for {
		select {
		case <-c.tools.changed:
		case <-c.life.Done():
			return
		}
		ctx, cancel := c.target.WithTimeout(c.life)
		c.Tools(ctx, time.Time{}) //nolint:errcheck // the next caller meets the same error
		cancel()
		c.sleep(changePause)
	}
}

// subscribe asks for the announcements that older servers send unasked.
func (c *Conn) subscribe() {
	if c.meta == nil || c.capabilities.Tools == nil || !c.capabilities.Tools.ListChanged {
		return
	}
	for pause := time.Second; c.life.Err() == nil; pause = min(2*pause, freshFor) {
		request, err := c.compose(mcp.MethodSubscriptionsListen, params{Notifications: &mcp.SubscriptionFilter{ToolsListChanged: true}})
		if err != nil {
			return
		}
		c.wire.SendRequest(c.life, request) //nolint:errcheck // however the stream ends, it is opened again
		c.sleep(pause)
	}
}

func (c *Conn) sleep(pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-c.life.Done():
	}
}
