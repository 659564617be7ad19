package chat

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/job"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

const (
	// leaseDuration is how long a conversation stays busy after the replica running its turn dies.
	leaseDuration = 15 * time.Second
	// storeTimeout limits the writes of a turn's progress and outcome, which outlive the caller's context.
	storeTimeout = 10 * time.Second
	// maxHistoryBytes is a soft limit on the history sent to a model. sessions_history can read the rest.
	maxHistoryBytes = 128 << 10
	maxTitleBytes   = 80
)

var (
	errBusy        = fault.New(fault.KindConflict, "conversation_busy", "this conversation is still answering its last message; wait for that, or cancel it")
	errInterrupted = fault.New(fault.KindUnavailable, "interrupted", "the server that ran the turn stopped before it ended")
)

// begin stores the turn as running in a new or existing conversation, and returns the earlier messages.
func (t *turn) begin(ctx context.Context) (history []llm.Message, err error) {
	err = t.service.db.Write(ctx, func(tx *db.Tx) error {
		if err := t.lockMember(ctx, tx); err != nil {
			return err
		}
		position := 1
		if t.SessionID == "" {
			err = t.createConversation(ctx, tx)
		} else if position, err = t.continueConversation(ctx, tx); err == nil {
			history, err = readHistory(ctx, tx, t.conversationID)
		}
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO turns (id, tenant_id, conversation_id, position, status, lease_until, started_at, message, message_key)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			t.trace.ID, t.caller.TenantID, t.conversationID, position, trace.Running, db.Now().Add(leaseDuration), t.trace.StartedAt, t.Message, t.messageKey()); err != nil {
			return err
		}
		return trace.Save(ctx, tx, t.trace)
	})
	t.stored.Store(err == nil)
	return history, err
}

// lockMember locks the user's member row, so that the turn cannot store text after a concurrent
// removal of the member has deleted their data.
func (t *turn) lockMember(ctx context.Context, tx *db.Tx) error {
	if t.caller.UserID == "" {
		return nil
	}
	locked, err := tx.ExecCount(ctx, `UPDATE members SET role = role WHERE tenant_id = $1 AND user_id = $2 AND role <> ''`, t.caller.TenantID, t.caller.UserID)
	if err == nil && locked == 0 {
		return fault.Forbidden("you are no longer a member of this workspace")
	}
	return err
}

func (t *turn) createConversation(ctx context.Context, tx *db.Tx) error {
	title := text.Truncate(strings.Join(strings.Fields(text.Truncate(t.Message, 8*maxTitleBytes)), " "), maxTitleBytes)
	_, err := tx.ExecContext(ctx, `
		INSERT INTO conversations (id, tenant_id, owner, agent_id, channel, title, turn_count, last_turn_id, created_at, updated_at)
		VALUES ($1, $2, $3, $4, $5, $6, 1, $7, $8, $8)`,
		t.conversationID, t.caller.TenantID, ownerOf(t.caller.Principal), t.caller.Agent.ID, t.Channel, title, t.trace.ID, t.trace.StartedAt)
	return err
}

// continueConversation returns the turn's position in an existing conversation. Its UPDATE locks
// the conversation, so if two turns begin at once, the second sees the first and gets errBusy.
func (t *turn) continueConversation(ctx context.Context, tx *db.Tx) (position int, err error) {
	err = tx.GetContext(ctx, &position, `
		UPDATE conversations SET turn_count = turn_count + 1, last_turn_id = $5, updated_at = $6
		WHERE id = $1 AND tenant_id = $2 AND owner = $3 AND agent_id = $4 RETURNING turn_count`,
		t.conversationID, t.caller.TenantID, ownerOf(t.caller.Principal), t.caller.Agent.ID, t.trace.ID, t.trace.StartedAt)
	if err != nil {
		return 0, db.OrNotFound(err, "you have no such conversation with the agent %q; leave out session_id to begin one", t.caller.Agent.Key)
	}
	if position > MaxTurns {
		return 0, fault.New(fault.KindConflict, "conversation_full", "this conversation has had %d turns; leave out session_id to begin another", MaxTurns)
	}
	var last turnLease
	err = tx.GetContext(ctx, &last, `SELECT `+leaseColumns+` FROM turns WHERE conversation_id = $1 AND position = $2`, t.conversationID, position-1)
	switch {
	case err != nil || last.Until == 0:
		return position, err
	case last.Until > db.Now():
		return 0, errBusy
	}
	return position, last.expire(ctx, tx)
}

// readHistory returns the latest turns that had side effects or gave at least part of an answer.
func readHistory(ctx context.Context, q db.Querier, conversationID string) (history []llm.Message, err error) {
	var earlier []Turn
	err = q.SelectContext(ctx, &earlier, `
		SELECT message, answer, status, tool_calls FROM turns
		WHERE conversation_id = $1 AND history_size > 0 AND position >= (
			SELECT MIN(position) FROM (
				SELECT position, SUM(history_size) OVER (ORDER BY position DESC) - history_size AS later
				FROM turns WHERE conversation_id = $1) sized
			WHERE later < $2)
		ORDER BY position`, conversationID, maxHistoryBytes)
	for _, turn := range earlier {
		turn.ToolCalls.markInterrupted()
		reply := historyText(text.Truncate(turn.Answer, maxHistoryBytes), turn.Status == trace.Completed, turn.ToolCalls)
		history = append(history, llm.Message{Role: llm.User, Text: turn.Message}, llm.Message{Role: llm.Assistant, Text: reply})
	}
	return history, err
}

// writeDetached runs a transaction even if ctx is cancelled. A lost lease becomes errCancelled.
func (s *Service) writeDetached(ctx context.Context, write func(context.Context, *db.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err := s.db.Write(ctx, func(tx *db.Tx) error { return write(ctx, tx) })
	if errors.Is(err, job.ErrLeaseLost) {
		return errCancelled // whoever deleted or expired the turn has already ended its trace
	}
	return err
}

// finish stores the turn's outcome and releases its lease, so the conversation can take another turn.
func (t *turn) finish(ctx context.Context, answer string, failure *fault.Error) error {
	answer, calls, key := text.Truncate(answer, len(answer)), t.toolCalls.encode(), t.messageKey()
	if failure != nil && !t.toolCalls.Acted() {
		key = "" // the turn had no side effects, so the same message may be sent again
	}
	historyBytes, storedBytes := t.historySize(answer, failure == nil), int64(turnOverheadBytes+len(t.Message)+len(answer)+len(calls))
	t.trace.Status, t.trace.Duration = statusOf(failure), trace.Since(t.trace.StartedAt.Std())
	if failure != nil {
		t.trace.Reason, t.trace.Error = failure.Code, failure.Message
	}
	return t.service.writeDetached(ctx, func(ctx context.Context, tx *db.Tx) error {
		err := job.Fenced(ctx, tx, `
			UPDATE turns SET status = $2, reason = $3, lease_until = 0, finished_at = $4,
				model = $5, input_tokens = $6, output_tokens = $7, history_size = $8, answer = $9, stored_size = $10,
				tool_calls = $11, message_key = $12
			WHERE id = $1 AND lease_until > 0`,
			t.trace.ID, t.trace.Status, t.trace.Reason, db.Now(), t.model, t.inputTokens, t.outputTokens, historyBytes, answer, storedBytes, calls, key)
		if err != nil {
			return err
		}
		if err := trace.Save(ctx, tx, t.trace); err != nil {
			return err
		}
		if err := t.addSpans(ctx, tx); err != nil {
			return err
		}
		return addUsage(ctx, tx, t.caller.TenantID, ownerOf(t.caller.Principal), storedBytes)
	})
}

// historySize returns the number of bytes that this turn adds to the history of later turns.
func (t *turn) historySize(answer string, completed bool) int {
	if reply := historyText(answer, completed, t.toolCalls); reply != "" {
		return len(t.Message) + len(reply)
	}
	return 0
}

// storeProgress stores the calls and spans so far, so that a crash loses no record of a side effect.
func (t *turn) storeProgress(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.service.writeDetached(ctx, func(ctx context.Context, tx *db.Tx) error {
		err := job.Fenced(ctx, tx, `UPDATE turns SET lease_until = $2, tool_calls = $3, history_size = $4 WHERE id = $1 AND lease_until > 0`,
			t.trace.ID, db.Now().Add(leaseDuration), t.toolCalls.encode(), t.historySize("", false))
		if err != nil {
			return err
		}
		return t.addSpans(ctx, tx)
	})
	if err == nil {
		t.spans = nil
	}
	return err
}

func (t *turn) addSpans(ctx context.Context, tx *db.Tx) error {
	for _, span := range t.spans {
		if err := trace.AddSpan(ctx, tx, t.trace, span); err != nil {
			return err
		}
	}
	return nil
}

// renewLeases extends the turns' leases. It stops each turn that was cancelled or has lost its lease.
func (s *Service) renewLeases(ctx context.Context, running []*turn) error {
	if len(running) == 0 {
		return nil
	}
	var ids []string
	for _, t := range running {
		ids = append(ids, t.trace.ID)
	}
	inIDs, arguments := db.In(db.Now().Add(leaseDuration), ids)
	var renewed []struct {
		ID          string `db:"id"`
		CancelAsked bool   `db:"cancel_asked"`
	}
	if err := s.db.Write(ctx, func(tx *db.Tx) error {
		return tx.SelectContext(ctx, &renewed, `
			UPDATE turns SET lease_until = $1 WHERE lease_until > 0 AND id `+inIDs+` RETURNING id, cancel_asked`, arguments...)
	}); err != nil {
		return err
	}
	keepRunning := map[string]bool{}
	for _, row := range renewed {
		keepRunning[row.ID] = !row.CancelAsked
	}
	for _, t := range running {
		if !keepRunning[t.trace.ID] {
			t.stop(errCancelled)
		}
	}
	return nil
}

const leaseColumns = `id, tenant_id, lease_until, started_at`

// A turnLease is the part of a turn's row that any replica needs in order to end the turn.
type turnLease struct {
	ID        string  `db:"id"`
	TenantID  string  `db:"tenant_id"`
	Until     db.Time `db:"lease_until"`
	StartedAt db.Time `db:"started_at"`
}

// expire fails a turn whose lease has run out, or returns errBusy if the lease changed after it was read.
// The message key is kept, to block a resend, only if the turn had side effects (history_size > 0).
func (l turnLease) expire(ctx context.Context, tx *db.Tx) error {
	err := tx.GetContext(ctx, &l.ID, `
		UPDATE turns SET status = $3, reason = $4, lease_until = 0, finished_at = $5,
			message_key = CASE WHEN history_size > 0 THEN message_key ELSE '' END
		WHERE id = $1 AND lease_until = $2 RETURNING id`,
		l.ID, l.Until, trace.Failed, errInterrupted.Code, db.Now())
	if errors.Is(err, sql.ErrNoRows) {
		return errBusy
	} else if err != nil {
		return err
	}
	return l.endTrace(ctx, tx, errInterrupted)
}

// endTrace ends the turn's trace. A trace that is left running would never be pruned.
func (l turnLease) endTrace(ctx context.Context, tx *db.Tx, failure *fault.Error) error {
	return trace.Save(ctx, tx, &trace.Trace{
		TenantID: l.TenantID, ID: l.ID, Status: statusOf(failure), Reason: failure.Code, Error: failure.Message,
		Duration: trace.Since(l.StartedAt.Std()),
	})
}

func (s *Service) sweepExpired(ctx context.Context) error {
	var expired []turnLease
	if err := s.db.SelectContext(ctx, &expired, `SELECT `+leaseColumns+` FROM turns WHERE lease_until > 0 AND lease_until < $1`, db.Now()); err != nil {
		return err
	}
	for _, turn := range expired {
		if err := s.db.Write(ctx, func(tx *db.Tx) error { return turn.expire(ctx, tx) }); err != nil && !errors.Is(err, errBusy) {
			return err
		}
	}
	return nil
}

// ErrAlreadySent means that the message already began a turn. RunTurn returns it with that turn's ids.
var ErrAlreadySent = fault.New(fault.KindConflict, "already_sent", "this message has already been sent, and was not sent again; its conversation shows what came of it")

// messageKey returns the key that detects a resent message, or "" if the sender gave no id. The text
// is hashed too, because a form that the browser restores has its old id but may have new text.
func (t *turn) messageKey() string {
	if t.MessageID == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(strings.Join([]string{ownerOf(t.caller.Principal), t.caller.Agent.ID, t.MessageID, t.Message}, "\n")))
	return hex.EncodeToString(digest[:])
}

// orAlreadySent returns ErrAlreadySent if this message began an earlier turn, and cause otherwise.
func (t *turn) orAlreadySent(ctx context.Context, cause error) (earlier Answer, err error) {
	if t.MessageID == "" || t.service.db.QueryRowxContext(ctx, `
		SELECT conversation_id, id FROM turns WHERE tenant_id = $1 AND message_key = $2 AND message_key <> ''`,
		t.caller.TenantID, t.messageKey()).Scan(&earlier.SessionID, &earlier.TraceID) != nil {
		return Answer{}, cause
	}
	return earlier, ErrAlreadySent
}
