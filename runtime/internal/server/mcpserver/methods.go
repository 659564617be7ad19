package mcpserver

import (
	"errors"
	"mime"
	"net/http"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// serve answers the message in an admitted request's body.
func (e *Endpoint) serve(x *exchange, body []byte) {
	if !isJSON(x.r.Header.Get("Content-Type")) {
		httpx.Refuse(x.w, http.StatusUnsupportedMediaType, httpx.Problem{Error: "send Content-Type: application/json", Code: "unsupported_media_type"})
		return
	}
	failure := x.message.parse(body)
	x.id = x.message.ID
	if failure != nil {
		x.sendError(http.StatusBadRequest, failure)
		return
	}
	if len(x.id) == 0 {
		// No notification has an effect here. A cancellation names a request id,
		// which callers share; the way to cancel is to close the connection.
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	modern, failure := x.message.checkVersion(x.r.Header)
	if failure != nil {
		x.sendError(http.StatusBadRequest, failure)
		return
	}
	if modern {
		x.modernFields = e.modernFields
	}
	if err := e.dispatch(x); err != nil {
		e.fail(x, err)
	}
}

func isJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType == "application/json"
}

func (e *Endpoint) dispatch(x *exchange) error {
	switch method := x.message.Method; {
	case method == mcp.MethodToolsCall:
		return e.callTool(x)
	case method == mcp.MethodToolsList:
		return e.listTools(x)
	case method == mcp.MethodResourcesRead:
		return e.readResource(x)
	case method == mcp.MethodResourcesList:
		return e.listResources(x)
	case method == mcp.MethodResourcesTemplatesList:
		return e.listTemplates(x)
	case x.modern() && method == mcp.MethodServerDiscover:
		return e.discover(x)
	case x.modern() && method == mcp.MethodSubscriptionsListen:
		return e.listen(x)
	case !x.modern() && method == mcp.MethodInitialize:
		return e.initialize(x)
	case !x.modern() && method == mcp.MethodPing:
		return x.sendResult(struct{}{})
	default:
		return newRPCError(mcp.METHOD_NOT_FOUND, "the method %q is not served in this version of MCP", method)
	}
}

// fail answers with a JSON-RPC error. A 2025 client reads one only from a 200.
func (e *Endpoint) fail(x *exchange, err error) {
	failure, ok := errors.AsType[*rpcError](err)
	if !ok {
		told := e.explain(x, err)
		if told.Kind == fault.KindUnavailable && !x.isStreaming() {
			httpx.Fail(x.w, told)
			return
		}
		failure = newRPCError(mcp.INVALID_PARAMS, "%s", told.Message)
		if told.Kind == fault.KindInternal || told.Kind == fault.KindUnavailable {
			failure.Code = mcp.INTERNAL_ERROR
		}
	}
	status := http.StatusOK
	if x.modern() && failure.Code == mcp.METHOD_NOT_FOUND {
		status = http.StatusNotFound
	}
	x.sendError(status, failure)
}

func (e *Endpoint) serverInfo() mcp.Implementation {
	return mcp.Implementation{Name: "dewee", Title: "Dewee", Version: e.Version}
}

func capabilities(modern bool) mcp.ServerCapabilities {
	var offered mcp.ServerCapabilities
	offered.Tools, offered.Resources = newLike(offered.Tools), newLike(offered.Resources)
	offered.Resources.ListChanged, offered.Resources.Subscribe = modern, modern // only 2026 has a stream to tell them on
	return offered
}

// newLike allocates a field whose struct type has no name.
func newLike[T any](*T) *T { return new(T) }

func (e *Endpoint) instructions(x *exchange) (string, error) {
	if e.Instructions == nil {
		return "", nil
	}
	return e.Instructions(x.r.Context(), x.caller.Caller)
}

func (e *Endpoint) initialize(x *exchange) error {
	instructions, err := e.instructions(x)
	if err != nil {
		return err
	}
	version := mcp.NegotiateLegacyVersion(x.message.Params.ProtocolVersion)
	if !slices.Contains(ProtocolVersions, version) {
		version = mcp.LATEST_LEGACY_PROTOCOL_VERSION
	}
	return x.sendResult(mcp.NewInitializeResult(version, capabilities(false), e.serverInfo(), instructions))
}

func (e *Endpoint) discover(x *exchange) error {
	instructions, err := e.instructions(x)
	if err != nil {
		return err
	}
	return x.sendCacheable(mcp.DiscoverResult{
		SupportedVersions: ProtocolVersions, Capabilities: capabilities(true), Instructions: instructions,
	}, listLifetime)
}
