package chat

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// ErrAlreadySent refuses a message that has already begun a turn. It comes with that turn's ids.
var ErrAlreadySent = fault.New(fault.KindConflict, "already_sent", "this message has already been sent, and was not sent again; its conversation shows what came of it")

// messageKey tells a message from all others, if its sender gave it an id. The
// text is part of it, since a form that the browser brings back has its old id.
func (t *turn) messageKey() string {
	if t.MessageID == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(strings.Join([]string{ownerOf(t.caller.Principal), t.caller.Agent.ID, t.MessageID, t.Message}, "\n")))
	return hex.EncodeToString(digest[:])
}

// orAlreadySent explains why a turn could not begin. If its message began an earlier one, that is why.
func (t *turn) orAlreadySent(ctx context.Context, cause error) (earlier Answer, err error) {
	if t.MessageID == "" || t.service.db.QueryRowxContext(ctx, `
		SELECT conversation_id, id FROM turns WHERE tenant_id = $1 AND message_key = $2 AND message_key <> ''`,
		t.caller.TenantID, t.messageKey()).Scan(&earlier.SessionID, &earlier.TraceID) != nil {
		return Answer{}, cause
	}
	return earlier, ErrAlreadySent
}
