package check

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sse"
)

const (
	// minEventWait is the least time to wait for the first event, which the runtime sends at once.
	minEventWait = time.Second
	// eventWaitFactor is how many round trips to wait for that event on top of minEventWait.
	eventWaitFactor = 5

	adviceBuffering = "Turn off response buffering and compression for /mcp in the proxy in front: " +
		"`proxy_buffering off` in nginx, no `response_buffers` or `encode` in Caddy, no buffering middleware in Traefik."
)

// stream checks that the first event of a stream arrives while the stream is open.
// A proxy that waits for the end, or for a full buffer, never lets it through.
func (c *checker) stream(ctx context.Context, roundTrip time.Duration) Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan Result, 1)
	go func() { done <- c.firstEvent(ctx) }()

	start := time.Now()
	select {
	case result := <-done:
		return result
	case <-time.After(minEventWait + eventWaitFactor*roundTrip):
	}
	// Rule out a slow network: blame buffering only if a later request returns before the event.
	controlStart := time.Now()
	if control := c.do(ctx, get(healthPath)); control.err != nil {
		return resultf(Fail, "the instance stopped answering").advise(adviceUnclear).citing(control)
	}
	select {
	case result := <-done:
		return result
	case <-time.After(minEventWait/4 + time.Since(controlStart)):
		return resultf(Fail, "buffered: its first event had not arrived after %.1f s", time.Since(start).Seconds()).advise(adviceBuffering)
	}
}

func (c *checker) firstEvent(ctx context.Context) Result {
	listen := c.mcpRequest(mcp.MethodSubscriptionsListen, object{"notifications": mcp.SubscriptionFilter{ResourcesListChanged: true}})
	resp, err := c.send(ctx, listen)
	if err != nil {
		return explainFailure(exchange{err: err})
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return explainFailure(readExchange(listen, resp))
	}
	var acknowledged bool
	_ = sse.Read(io.LimitReader(resp.Body, maxResponseBytes), maxResponseBytes, func(event sse.Event) error {
		if acknowledged = bytes.Contains(event.Data, []byte(mcp.MethodNotificationSubscriptionsAcknowledged)); acknowledged {
			return io.EOF // stop reading
		}
		return nil
	})
	switch {
	case !acknowledged:
		return resultf(Fail, "ended before its first event").advise(adviceBuffering)
	case resp.Uncompressed: // net/http offered gzip, as clients do, and decompressed the response
		return resultf(Warn, "arrives at once, but compressed, which some clients hold back").advise(adviceBuffering)
	}
	return resultf(Pass, "arrives unbuffered")
}
