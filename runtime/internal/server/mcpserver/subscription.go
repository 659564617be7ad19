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
	// recheckInterval is how often a stream authenticates again. It bounds how long a stream
	// outlives its credential, and how late the stream reports a change made on any replica.
	recheckInterval = 2 * time.Second

	maxWatchedResources = 100
)

var hashSeed = maphash.MakeSeed()

type subscriptionEvent struct {
	Meta struct {
		ID jsontext.Value `json:"io.modelcontextprotocol/subscriptionId"`
	} `json:"_meta"`
	Notifications *mcp.SubscriptionFilter `json:"notifications,omitzero"`
	URI           string                  `json:"uri,omitempty"`
}

// serveSubscription streams changes to the caller's resources. It polls by authenticating again, which also returns
// the version of the workspace's skills, and it looks for changes only when that version differs. So a stream learns
// nothing about other tenants, and ends once its credential is no longer valid.
func (e *Endpoint) serveSubscription(x *exchange) error {
	requested := x.message.Params.Notifications
	if len(requested.ResourceSubscriptions) > maxWatchedResources {
		return newRPCError(mcp.INVALID_PARAMS, "a stream watches at most %d resources", maxWatchedResources)
	}
	slot, exceeded := e.limiter.Acquire(x.limitKey(), limit.Stream, x.start)
	if exceeded != "" {
		sendTooManyRequests(x.w, codeTooManyCalls, recheckInterval, "this credential has too many streams open")
		return nil
	}
	defer func() { e.limiter.Release(slot, time.Now()) }()

	filter := mcp.SubscriptionFilter{ResourcesListChanged: requested.ResourcesListChanged, ResourceSubscriptions: requested.ResourceSubscriptions}
	hashes, err := e.hashResources(x, filter.ResourceSubscriptions)
	if err != nil {
		return err
	}
	x.notifySubscriber(mcp.MethodNotificationSubscriptionsAcknowledged, subscriptionEvent{Notifications: &filter})

	keepAlives := time.Tick(httpx.KeepAliveInterval)
	for e.shutdown.Err() == nil {
		// All streams wake at the same instant, so that they share one database read.
		recheck := time.After(time.Until(time.Now().Truncate(recheckInterval).Add(recheckInterval)))
		select {
		case <-x.r.Context().Done():
			return nil
		case <-e.shutdown.Done():
		case <-keepAlives:
			x.keepAlive()
		case <-recheck:
			before := x.caller.SkillsVersion
			if !e.reauthenticate(x) {
				return newRPCError(mcp.INVALID_REQUEST, "the stream has ended, because its credential or agent could not be confirmed")
			}
			if x.caller.SkillsVersion == before {
				continue
			}
			if hashes, err = e.notifyChanges(x, filter, hashes); err != nil {
				return err
			}
		}
	}
	x.sendFields(fmt.Appendf(nil, `"resultType":%q,"_meta":{%q:%s}`, mcp.ResultTypeComplete, mcp.MetaKeySubscriptionID, []byte(x.id)))
	return nil
}

func (e *Endpoint) reauthenticate(x *exchange) bool {
	caller, err := e.Authenticate(x.r, access.Bearer(x.r))
	if err != nil || caller.Agent.ID == "" {
		return false
	}
	x.caller = caller
	return true
}

func (e *Endpoint) notifyChanges(x *exchange, filter mcp.SubscriptionFilter, previous []uint64) ([]uint64, error) {
	if filter.ResourcesListChanged {
		x.notifySubscriber(mcp.MethodNotificationResourcesListChanged, subscriptionEvent{})
	}
	current, err := e.hashResources(x, filter.ResourceSubscriptions)
	for i := range current {
		if current[i] != previous[i] {
			x.notifySubscriber(mcp.MethodNotificationResourceUpdated, subscriptionEvent{URI: filter.ResourceSubscriptions[i]})
		}
	}
	return current, err
}

// hashResources returns a hash of each resource's contents, or 0 for a resource that does not exist. Any
// other read error is returned and ends the stream, which would otherwise miss the change.
func (e *Endpoint) hashResources(x *exchange, uris []string) ([]uint64, error) {
	ctx, cancel := context.WithTimeout(x.r.Context(), e.callTimeout())
	defer cancel()
	hashes := make([]uint64, len(uris))
	for i, uri := range uris {
		switch contents, err := e.readURI(ctx, x, uri); {
		case fault.Is(err, fault.KindNotFound):
		case err != nil:
			return nil, err
		case contents.Text != nil:
			hashes[i] = maphash.String(hashSeed, *contents.Text)
		default:
			hashes[i] = maphash.Bytes(hashSeed, contents.Blob)
		}
	}
	return hashes, nil
}

func (x *exchange) notifySubscriber(method mcp.MCPMethod, event subscriptionEvent) {
	event.Meta.ID = x.id
	x.notify(method, event)
}
