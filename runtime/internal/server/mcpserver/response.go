package mcpserver

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	// listLifetime is how long a client may keep what changes only with its scopes.
	listLifetime = time.Minute
)

var jsonContentType = []string{"application/json"}

// reply is the answer to one request: a JSON body, or, once anything has had to
// go out ahead of the result, an event stream.
type reply struct {
	w            http.ResponseWriter
	id           jsontext.Value
	modernFields []byte // empty for a 2025 client

	mu        sync.Mutex // progress and keep-alives come from other goroutines
	streaming bool
	finished  bool
}

func modernFields(server mcp.Implementation) []byte {
	info, _ := json.Marshal(server) // a struct of strings
	return fmt.Appendf(nil, `"resultType":%q,"_meta":{%q:%s}`, mcp.ResultTypeComplete, mcp.MetaKeyServerInfo, info)
}

func (r *reply) modern() bool { return len(r.modernFields) > 0 }

func (r *reply) isStreaming() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.streaming
}

// sendResult answers with a value that encodes as a JSON object.
func (r *reply) sendResult(result any) error {
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	r.sendFields(r.modernFields, fieldsOf(encoded))
	return nil
}

// sendCacheable is sendResult with the caching hints that 2026 requires.
func (r *reply) sendCacheable(result any, lifetime time.Duration) error {
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	r.sendFields(r.modernFields, r.cacheHints(lifetime), fieldsOf(encoded))
	return nil
}

// cacheHints are always private, since every list depends on the credential.
func (r *reply) cacheHints(lifetime time.Duration) []byte {
	if !r.modern() {
		return nil
	}
	return fmt.Appendf(nil, `"ttlMs":%d,"cacheScope":%q`, lifetime.Milliseconds(), mcp.CacheScopePrivate)
}

func fieldsOf(object []byte) []byte { return object[1 : len(object)-1] }

// sendFields answers with a result object joined from runs of encoded fields,
// so that what is already JSON is not parsed or encoded again.
func (r *reply) sendFields(runs ...[]byte) {
	response := r.open()
	defer returnBuffer(response)
	response.WriteString(`"result":{`)
	separator := ""
	for _, run := range runs {
		if len(run) > 0 {
			response.WriteString(separator)
			response.Write(run)
			separator = ","
		}
	}
	response.WriteString("}}")
	r.finish(http.StatusOK, response.Bytes())
}

func (r *reply) sendError(status int, failure *rpcError) {
	response := r.open()
	defer returnBuffer(response)
	response.WriteString(`"error":`)
	json.MarshalWrite(response, failure) //nolint:errcheck // its text is clipped to valid UTF-8
	response.WriteString("}")
	r.finish(status, response.Bytes())
}

func (r *reply) open() *bytes.Buffer {
	response := takeBuffer()
	response.WriteString(`{"jsonrpc":"2.0","id":`)
	if len(r.id) == 0 {
		response.WriteString("null")
	}
	response.Write(r.id)
	response.WriteString(",")
	return response
}

func (r *reply) finish(status int, response []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	if r.streaming {
		httpx.SendEvent(r.w, eventName, response)
		return
	}
	header := r.w.Header()
	header["Content-Type"] = jsonContentType
	header["Content-Length"] = []string{strconv.Itoa(len(response))}
	r.w.WriteHeader(status)
	r.w.Write(response) //nolint:errcheck // only a client that has gone fails it
}

// silence stops events, so that the response can be written some other way or
// not at all.
func (r *reply) silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
}

const eventName = "message"

// notify sends a notification ahead of the result.
func (r *reply) notify(method mcp.MCPMethod, params any) {
	notification, err := json.Marshal(struct {
		JSONRPC string        `json:"jsonrpc"`
		Method  mcp.MCPMethod `json:"method"`
		Params  any           `json:"params"`
	}{mcp.JSONRPC_VERSION, method, params})
	if err == nil {
		r.stream(func(w http.ResponseWriter) { httpx.SendEvent(w, eventName, notification) })
	}
}

func (r *reply) keepAlive() { r.stream(httpx.KeepAlive) }

func (r *reply) stream(send func(http.ResponseWriter)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return
	}
	if !r.streaming {
		r.streaming = true
		httpx.BeginEvents(r.w)
	}
	send(r.w)
}
