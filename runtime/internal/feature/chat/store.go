package chat

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

const (
	// lease is how long a conversation stays busy after the replica that ran its turn has died.
	lease = 15 * time.Second
	// storeTimeout bounds the storing of what happened, which goes ahead even if the caller has gone.
	storeTimeout = 10 * time.Second
	// historyBytes is about how much of a conversation a model is shown. It can read the rest with sessions_history.
	historyBytes  = 128 << 10
	maxTitleBytes = 80
)

var (
	errBusy        = fault.New(fault.KindConflict, "conversation_busy", "this conversation is still answering its last message; wait for that, or cancel it")
	errInterrupted = fault.New(fault.KindUnavailable, "interrupted", "the server that ran the turn stopped before it ended")
)

// begin stores the turn as its conversation's running one, and returns what was said before.
func (t *turn) begin(ctx context.Context) (history []llm.Message, err error) {
	err = t.service.db.Write(ctx, func(tx *db.Tx) error {
		if err := t.lockMember(ctx, tx); err != nil {
			return err
		}
		position := 1
		if t.SessionID == "" {
			err = t.open(ctx, tx)
		} else if position, err = t.resume(ctx, tx); err == nil {
			history, err = readHistory(ctx, tx, t.conversationID)
		}
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO turns (id, tenant_id, conversation_id, position, status, lease_until, started_at, message, message_key)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			t.trace.ID, t.caller.TenantID, t.conversationID, position, trace.Running, db.Now().Add(lease), t.trace.StartedAt, t.Message, t.messageKey()); err != nil {
			return err
		}
		return trace.Save(ctx, tx, t.trace)
	})
	t.stored.Store(err == nil)
	return history, err
}

// lockMember makes the turn and a removal of its user take turns, so that no text is stored after their data was deleted.
func (t *turn) lockMember(ctx context.Context, tx *db.Tx) error {
	if t.caller.UserID == "" {
		return nil
	}
	found, err := tx.Change(ctx, `UPDATE members SET role = role WHERE tenant_id = $1 AND user_id = $2 AND role <> ''`, t.caller.TenantID, t.caller.UserID)
	if err == nil && found == 0 {
		return fault.Forbidden("you are no longer a member of this workspace")
	}
	return err
}

func (t *turn) open(ctx context.Context, tx *db.Tx) error {
	title := text.Clip(strings.Join(strings.Fields(text.Clip(t.Message, 8*maxTitleBytes)), " "), maxTitleBytes)
	_, err := tx.ExecContext(ctx, `
		INSERT INTO conversations (id, tenant_id, owner, agent_id, channel, title, turn_count, last_turn_id, created_at, updated_at)
		VALUES ($1, $2, $3, $4, $5, $6, 1, $7, $8, $8)`,
		t.conversationID, t.caller.TenantID, ownerOf(t.caller.Principal), t.caller.Agent.ID, t.Channel, title, t.trace.ID, t.trace.StartedAt)
	return err
}

// resume locks the conversation, so that of two turns that begin at once the second sees the first.
func (t *turn) resume(ctx context.Context, tx *db.Tx) (position int, err error) {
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
	var last leased
	err = tx.GetContext(ctx, &last, `SELECT `+leasedColumns+` FROM turns WHERE conversation_id = $1 AND position = $2`, t.conversationID, position-1)
	switch {
	case err != nil || last.Until == 0:
		return position, err
	case last.Until > db.Now():
		return 0, errBusy
	}
	return position, last.abandon(ctx, tx)
}

// readHistory returns the last turns that acted or gave an answer, be it part of one.
func readHistory(ctx context.Context, q db.Querier, conversationID string) (history []llm.Message, err error) {
	var earlier []Turn
	err = q.SelectContext(ctx, &earlier, `
		SELECT message, answer, status, tool_calls FROM turns
		WHERE conversation_id = $1 AND history_size > 0 AND position >= (
			SELECT MIN(position) FROM (
				SELECT position, SUM(history_size) OVER (ORDER BY position DESC) - history_size AS later
				FROM turns WHERE conversation_id = $1) sized
			WHERE later < $2)
		ORDER BY position`, conversationID, historyBytes)
	for _, turn := range earlier {
		turn.ToolCalls.settle()
		said := recap(text.Clip(turn.Answer, historyBytes), turn.Status == trace.Completed, turn.ToolCalls)
		history = append(history, llm.Message{Role: llm.User, Text: turn.Message}, llm.Message{Role: llm.Assistant, Text: said})
	}
	return history, err
}

func (s *Service) store(ctx context.Context, change func(context.Context, *db.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	return s.db.Write(ctx, func(tx *db.Tx) error { return change(ctx, tx) })
}

// finish stores the outcome, and frees the conversation.
func (t *turn) finish(ctx context.Context, answer string, failure *fault.Error) error {
	answer, calls, key := text.Clip(answer, len(answer)), t.toolCalls.encode(), t.messageKey()
	if failure != nil && !t.toolCalls.Acted() {
		key = "" // it did nothing, so its message may be sent again
	}
	size, stored := t.historySize(answer, failure == nil), int64(turnOverhead+len(t.Message)+len(answer)+len(calls))
	t.trace.Status, t.trace.Duration = statusOf(failure), trace.Since(t.trace.StartedAt.Std())
	if failure != nil {
		t.trace.Reason, t.trace.Error = failure.Code, failure.Message
	}
	return t.service.store(ctx, func(ctx context.Context, tx *db.Tx) error {
		held, err := tx.Change(ctx, `
			UPDATE turns SET status = $2, reason = $3, lease_until = 0, finished_at = $4,
				model = $5, input_tokens = $6, output_tokens = $7, history_size = $8, answer = $9, stored_size = $10,
				tool_calls = $11, message_key = $12
			WHERE id = $1 AND lease_until > 0`,
			t.trace.ID, t.trace.Status, t.trace.Reason, db.Now(), t.model, t.inputTokens, t.outputTokens, size, answer, stored, calls, key)
		if err != nil || held == 0 { // whoever deleted or abandoned the turn has ended its trace
			return cmp.Or[error](err, errCancelled)
		}
		if err := trace.Save(ctx, tx, t.trace); err != nil {
			return err
		}
		if err := t.addSpans(ctx, tx); err != nil {
			return err
		}
		return charge(ctx, tx, t.caller.TenantID, ownerOf(t.caller.Principal), stored)
	})
}

// historySize is what the turn adds to the history of later ones.
func (t *turn) historySize(answer string, completed bool) int {
	if said := recap(answer, completed, t.toolCalls); said != "" {
		return len(t.Message) + len(said)
	}
	return 0
}

// storeProgress stores the calls and spans so far, so that a crash loses no record of a side effect.
func (t *turn) storeProgress(ctx context.Context) error {
	t.noting.Lock()
	defer t.noting.Unlock()
	err := t.service.store(ctx, func(ctx context.Context, tx *db.Tx) error {
		held, err := tx.Change(ctx, `UPDATE turns SET lease_until = $2, tool_calls = $3, history_size = $4 WHERE id = $1 AND lease_until > 0`,
			t.trace.ID, db.Now().Add(lease), t.toolCalls.encode(), t.historySize("", false))
		if err != nil || held == 0 {
			return cmp.Or[error](err, errCancelled)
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

// renew moves on the leases of the turns, and stops those that were cancelled or have lost theirs.
func (s *Service) renew(ctx context.Context, running []*turn) error {
	if len(running) == 0 {
		return nil
	}
	var ids []string
	for _, t := range running {
		ids = append(ids, t.trace.ID)
	}
	among, arguments := db.In(db.Now().Add(lease), ids)
	var renewed []struct {
		ID          string `db:"id"`
		CancelAsked bool   `db:"cancel_asked"`
	}
	if err := s.db.Write(ctx, func(tx *db.Tx) error {
		return tx.SelectContext(ctx, &renewed, `
			UPDATE turns SET lease_until = $1 WHERE lease_until > 0 AND id `+among+` RETURNING id, cancel_asked`, arguments...)
	}); err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, row := range renewed {
		wanted[row.ID] = !row.CancelAsked
	}
	for _, t := range running {
		if !wanted[t.trace.ID] {
			t.stop(errCancelled)
		}
	}
	return nil
}

const leasedColumns = `id, tenant_id, lease_until, started_at`

// leased is a turn as other replicas see it.
type leased struct {
	ID        string  `db:"id"`
	TenantID  string  `db:"tenant_id"`
	Until     db.Time `db:"lease_until"`
	StartedAt db.Time `db:"started_at"`
}

// abandon ends a turn whose lease has run out, unless it has been renewed since it was read.
// Such a turn has a history_size only if it had acted.
func (l leased) abandon(ctx context.Context, tx *db.Tx) error {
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

// endTrace matters because a trace that is left running is never pruned.
func (l leased) endTrace(ctx context.Context, tx *db.Tx, failure *fault.Error) error {
	return trace.Save(ctx, tx, &trace.Trace{
		TenantID: l.TenantID, ID: l.ID, Status: statusOf(failure), Reason: failure.Code, Error: failure.Message,
		Duration: trace.Since(l.StartedAt.Std()),
	})
}

func (s *Service) sweep(ctx context.Context) error {
	var expired []leased
	if err := s.db.SelectContext(ctx, &expired, `SELECT `+leasedColumns+` FROM turns WHERE lease_until > 0 AND lease_until < $1`, db.Now()); err != nil {
		return err
	}
	for _, turn := range expired {
		if err := s.db.Write(ctx, func(tx *db.Tx) error { return turn.abandon(ctx, tx) }); err != nil && !errors.Is(err, errBusy) {
			return err
		}
	}
	return nil
}
