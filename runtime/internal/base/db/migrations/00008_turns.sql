-- owner is "user:" and a user id or, for a credential that has no user, "key:" and
-- its key's id, which is empty for the gateway token. Ids sort by time, so
-- last_turn_id puts conversations in the order of their last use.
CREATE TABLE conversations (
    id           TEXT PRIMARY KEY,
    tenant_id    TEXT NOT NULL REFERENCES tenants (id),
    owner        TEXT NOT NULL,
    agent_id     TEXT NOT NULL,
    channel      TEXT NOT NULL,
    title        TEXT NOT NULL,
    turn_count   BIGINT NOT NULL,
    last_turn_id TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL
);
CREATE INDEX conversations_by_owner ON conversations (tenant_id, owner, last_turn_id);

-- The id is also that of the turn's trace. lease_until is 0 once the turn has ended;
-- until then its replica keeps moving it on. history_size is what the turn adds to
-- the history of later ones, and is 0 if it gave no answer. stored_size is what it
-- has added to conversation_usage.
CREATE TABLE turns (
    id              TEXT PRIMARY KEY,
    tenant_id       TEXT NOT NULL,
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    position        BIGINT NOT NULL,
    status          TEXT NOT NULL,
    reason          TEXT NOT NULL DEFAULT '',
    lease_until     BIGINT NOT NULL,
    cancel_asked    BOOLEAN NOT NULL DEFAULT FALSE,
    started_at      BIGINT NOT NULL,
    finished_at     BIGINT NOT NULL DEFAULT 0,
    model           TEXT NOT NULL DEFAULT '',
    input_tokens    BIGINT NOT NULL DEFAULT 0,
    output_tokens   BIGINT NOT NULL DEFAULT 0,
    history_size    BIGINT NOT NULL DEFAULT 0,
    stored_size     BIGINT NOT NULL DEFAULT 0,
    message         TEXT NOT NULL,
    answer          TEXT NOT NULL DEFAULT '',
    UNIQUE (conversation_id, position)
);
CREATE INDEX turns_running ON turns (lease_until) WHERE lease_until > 0;

-- The sum of stored_size over an owner's turns, kept so that no turn has to add it up.
CREATE TABLE conversation_usage (
    tenant_id TEXT NOT NULL,
    owner     TEXT NOT NULL,
    size      BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, owner)
);

ALTER TABLE spans ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE spans ADD COLUMN output TEXT NOT NULL DEFAULT '';

ALTER TABLE workflow_runs ADD COLUMN nesting BIGINT NOT NULL DEFAULT 0;
-- The turn that started the run, if one did.
ALTER TABLE workflow_runs ADD COLUMN turn_id TEXT NOT NULL DEFAULT '';
