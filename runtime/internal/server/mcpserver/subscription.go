package mcpserver

import (
	"context"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	// recheckEvery bounds how long a stream outlives its credential, and how
	// late it hears of a change made on any replica.
	recheckEvery = 2 * time.Second

	maxWatchedResources = 100
)

var fingerprintSeed = maphash.MakeSeed()

type subscriptionEvent struct {
	Meta struct {
		ID jsontext.Value `json:"io.modelcontextprotocol/subscriptionId"`
	} `json:"_meta"`
	Notifications *mcp.SubscriptionFilter `json:"notifications,omitzero"`
	URI           string                  `json:"uri,omitempty"`
}

// listen streams changes to the caller's resources. It learns of them by being
// admitted again and again, so it hears nothing of other tenants, and ends as
// soon as its credential no longer admits it.
func (e *Endpoint) listen(x *exchange) error {
	asked := x.message.Params.Notifications
	if len(asked.ResourceSubscriptions) > maxWatchedResources {
		return newRPCError(mcp.INVALID_PARAMS, "a stream watches at most %d resources", maxWatchedResources)
	}
	slot, spent := e.budgets.Begin(x.spender(), limit.Stream, x.arrived)
	if spent != "" {
		overLimit(x.w, codeTooManyCalls, recheckEvery, "this credential has too many streams open")
		return nil
	}
	defer func() { e.budgets.End(slot, time.Now()) }()

	agreed := mcp.SubscriptionFilter{ResourcesListChanged: asked.ResourcesListChanged, ResourceSubscriptions: asked.ResourceSubscriptions}
	seen, err := e.fingerprints(x, agreed.ResourceSubscriptions)
	if err != nil {
		return err
	}
	x.tell(mcp.MethodNotificationSubscriptionsAcknowledged, subscriptionEvent{Notifications: &agreed})

	keepAlives := time.Tick(httpx.KeepAliveEvery)
	for e.closing.Err() == nil {
		// Streams wake on the same beat, so that they share one read.
		recheck := time.After(time.Until(time.Now().Truncate(recheckEvery).Add(recheckEvery)))
		select {
		case <-x.r.Context().Done():
			return nil
		case <-e.closing.Done():
		case <-keepAlives:
			x.keepAlive()
		case <-recheck:
			before := x.caller.SkillsVersion
			if !e.readmit(x) {
				return newRPCError(mcp.INVALID_REQUEST, "the stream has ended, because its credential or agent could not be confirmed")
			}
			if x.caller.SkillsVersion == before {
				continue
			}
			if seen, err = e.tellChanges(x, agreed, seen); err != nil {
				return err
			}
		}
	}
	x.sendFields(fmt.Appendf(nil, `"resultType":%q,"_meta":{%q:%s}`, mcp.ResultTypeComplete, mcp.MetaKeySubscriptionID, []byte(x.id)))
	return nil
}

func (e *Endpoint) readmit(x *exchange) bool {
	caller, err := e.Authenticate(x.r, access.Bearer(x.r))
	if err != nil || caller.Agent.ID == "" {
		return false
	}
	x.caller = caller
	return true
}

func (e *Endpoint) tellChanges(x *exchange, agreed mcp.SubscriptionFilter, seen []uint64) ([]uint64, error) {
	if agreed.ResourcesListChanged {
		x.tell(mcp.MethodNotificationResourcesListChanged, subscriptionEvent{})
	}
	now, err := e.fingerprints(x, agreed.ResourceSubscriptions)
	for i := range now {
		if now[i] != seen[i] {
			x.tell(mcp.MethodNotificationResourceUpdated, subscriptionEvent{URI: agreed.ResourceSubscriptions[i]})
		}
	}
	return now, err
}

// fingerprints tells the present contents of each resource apart; 0 is none.
// It has the deadline of a call. A read that fails ends the stream, which would
// otherwise stay open and miss the change.
func (e *Endpoint) fingerprints(x *exchange, uris []string) ([]uint64, error) {
	ctx, cancel := context.WithTimeout(x.r.Context(), time.Duration(e.Limits.ToolCallTimeoutSeconds)*time.Second)
	defer cancel()
	prints := make([]uint64, len(uris))
	for i, uri := range uris {
		switch contents, err := e.read(ctx, x, uri); {
		case fault.Is(err, fault.KindNotFound):
		case err != nil:
			return nil, err
		case contents.Text != nil:
			prints[i] = maphash.String(fingerprintSeed, *contents.Text)
		default:
			prints[i] = maphash.Bytes(fingerprintSeed, contents.Blob)
		}
	}
	return prints, nil
}

func (x *exchange) tell(method mcp.MCPMethod, event subscriptionEvent) {
	event.Meta.ID = x.id
	x.notify(method, event)
}
