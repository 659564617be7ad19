package mcpserver

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxPooledBuffer keeps one large request from pinning its memory.
const maxPooledBuffer = 64 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func takeBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

// bufferFor gives a subscription a new buffer, since it would hold a large one for hours.
func bufferFor(r *http.Request) *bytes.Buffer {
	if r.Header.Get("Mcp-Method") == string(mcp.MethodSubscriptionsListen) {
		return new(bytes.Buffer)
	}
	return takeBuffer()
}

func returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBuffer {
		buffer.Reset()
		buffers.Put(buffer)
	}
}
