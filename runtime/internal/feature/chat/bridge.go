package chat

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

// The headers of a request to the bridge.
const (
	headerTenant       = "X-Bridge-Tenant"
	headerAgent        = "X-Bridge-Agent"
	headerUser         = "X-Bridge-User"
	headerConversation = "X-Bridge-Conversation"
	headerTrace        = "X-Bridge-Trace"
	headerExpiry       = "X-Bridge-Expiry" // Unix time, in seconds
	headerSignature    = "X-Bridge-Signature"
)

var signedHeaders = []string{headerTenant, headerAgent, headerUser, headerConversation, headerTrace, headerExpiry}

// A signer signs bridge headers. Its key is random and never leaves the process, so nobody can
// forge a signature from the settings or from a stored secret.
type signer struct{ key string }

func newSigner() signer { return signer{key: rand.Text() + rand.Text()} }

func (s signer) sign(value func(header string) string) string {
	mac := hmac.New(sha256.New, []byte(s.key))
	for _, header := range signedHeaders {
		io.WriteString(mac, value(header)+"\n") //nolint:errcheck // a hash never fails; no header holds a line break
	}
	return hex.EncodeToString(mac.Sum(nil))
}

func (s signer) verify(header http.Header, now time.Time) bool {
	expiry, err := strconv.ParseInt(header.Get(headerExpiry), 10, 64)
	return hmac.Equal([]byte(header.Get(headerSignature)), []byte(s.sign(header.Get))) && err == nil && now.Unix() <= expiry
}

// bridge returns the URL and signed headers with which the Claude CLI reaches this turn's tools.
func (t *turn) bridge() llm.Bridge {
	deadline, _ := t.ctx.Deadline()
	headers := map[string]string{
		"Authorization": "Bearer " + t.service.options.GatewayToken,
		headerTenant:    t.caller.TenantID,
		headerAgent:     t.caller.Agent.ID,
		// Escaped, since a user id may be any text and the CLI expands ${NAME} in its headers.
		headerUser:         url.QueryEscape(ownerOf(t.caller.Principal)),
		headerConversation: t.conversationID,
		headerTrace:        t.trace.ID,
		headerExpiry:       strconv.FormatInt(deadline.Unix(), 10),
	}
	headers[headerSignature] = t.service.signer.sign(func(header string) string { return headers[header] })
	return llm.Bridge{URL: t.service.options.BridgeURL, Headers: headers}
}

// BridgeAccess is what an authenticated bridge request may use: the tools of one running turn.
type BridgeAccess struct {
	Caller access.Caller
	TurnID string
	Tools  tool.Runner
}

// AuthenticateBridge checks a request to the bridge. The request needs the gateway token and the
// signed headers of a turn that is still running. Otherwise the error is an *access.Refusal.
func (s *Service) AuthenticateBridge(secret access.Secret, header http.Header, now time.Time) (BridgeAccess, error) {
	if !secret.Is(access.Secret(s.options.GatewayToken)) || !s.signer.verify(header, now) {
		return BridgeAccess{}, &access.Refusal{}
	}
	t := s.active.get(header.Get(headerTrace))
	if t == nil || t.ctx.Err() != nil {
		return BridgeAccess{}, &access.Refusal{}
	}
	return BridgeAccess{Caller: t.caller, TurnID: t.trace.ID, Tools: t}, nil
}
