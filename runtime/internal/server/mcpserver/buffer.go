package mcpserver

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxPooledBuffer is the largest buffer that is reused, so that the pool does not pin large bodies.
const maxPooledBuffer = 64 << 10

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer { return bufferPool.Get().(*bytes.Buffer) }

// requestBuffer returns a buffer for r's body. A subscription gets a new one, because it keeps the
// buffer for hours and a pooled one may be large.
func requestBuffer(r *http.Request) *bytes.Buffer {
	if r.Header.Get("Mcp-Method") == string(mcp.MethodSubscriptionsListen) {
		return new(bytes.Buffer)
	}
	return getBuffer()
}

func putBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBuffer {
		buffer.Reset()
		bufferPool.Put(buffer)
	}
}
