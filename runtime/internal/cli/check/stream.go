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
	// streamPatience is the least wait for an event that the runtime sends at once.
	streamPatience = time.Second
	// slowness is how many times longer than an ordinary request that event may take.
	slowness = 5

	adviceBuffering = "Turn off response buffering and compression for /mcp in the proxy in front: " +
		"`proxy_buffering off` in nginx, no `response_buffers` or `encode` in Caddy, no buffering middleware in Traefik."
)

// stream checks that the first event of a stream arrives while the stream is open.
// A proxy that waits for the end, or for a full buffer, never lets it through.
func (p *prober) stream(ctx context.Context, roundTrip time.Duration) Result {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	heard := make(chan Result, 1)
	go func() { heard <- p.firstEvent(ctx) }()

	began := time.Now()
	select {
	case result := <-heard:
		return result
	case <-time.After(streamPatience + slowness*roundTrip):
	}
	// Before a buffer is blamed, a later request has to overtake the event.
	asked := time.Now()
	if control := p.ask(ctx, get(healthPath)); control.err != nil {
		return found(Fail, "the instance stopped answering").advise(adviceUnclear).citing(control)
	}
	select {
	case result := <-heard:
		return result
	case <-time.After(streamPatience/4 + time.Since(asked)):
		return found(Fail, "buffered: its first event had not arrived after %.1f s", time.Since(began).Seconds()).advise(adviceBuffering)
	}
}

func (p *prober) firstEvent(ctx context.Context) Result {
	listen := p.message(mcp.MethodSubscriptionsListen, object{"notifications": mcp.SubscriptionFilter{ResourcesListChanged: true}})
	response, err := p.open(ctx, listen)
	if err != nil {
		return rejection(answer{err: err})
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return rejection(read(listen, response))
	}
	var acknowledged bool
	_ = sse.Read(io.LimitReader(response.Body, maxAnswerBytes), maxAnswerBytes, func(event sse.Event) error {
		if acknowledged = bytes.Contains(event.Data, []byte(mcp.MethodNotificationSubscriptionsAcknowledged)); acknowledged {
			return io.EOF // stop reading
		}
		return nil
	})
	switch {
	case !acknowledged:
		return found(Fail, "ended before its first event").advise(adviceBuffering)
	case response.Uncompressed: // net/http offered gzip, as clients do, and had to undo it
		return found(Warn, "arrives at once, but compressed, which some clients hold back").advise(adviceBuffering)
	}
	return found(Pass, "arrives unbuffered")
}
