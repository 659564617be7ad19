-- How many traces ended, for each minute and each hour, so that a chart reads no
-- trace. The user '' is everyone together, and refusals have no name.
-- log_duration is a sum: see trace.tally.
CREATE TABLE trace_counts (
    tenant_id    TEXT NOT NULL,
    width        BIGINT NOT NULL,
    user_id      TEXT NOT NULL,
    start        BIGINT NOT NULL,
    channel      TEXT NOT NULL,
    name         TEXT NOT NULL,
    calls        BIGINT NOT NULL,
    errors       BIGINT NOT NULL,
    refusals     BIGINT NOT NULL,
    log_duration BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, width, user_id, start, channel, name)
) WITHOUT ROWID;

-- A call is counted by the runtime that stored it. A run or a turn is counted by any, once it has ended.
ALTER TABLE traces ADD COLUMN counted BOOLEAN NOT NULL DEFAULT TRUE;
CREATE INDEX traces_to_count ON traces (tenant_id, id) WHERE NOT counted AND status <> 'running';

-- Each filter and each pair of them has an index. All but the first leave out ordinary calls.
CREATE INDEX traces_by_user ON traces (tenant_id, user_id, id) WHERE user_id <> '';
CREATE INDEX traces_by_status ON traces (tenant_id, status, id) WHERE status <> 'completed';
CREATE INDEX traces_by_channel ON traces (tenant_id, channel, id) WHERE channel <> 'mcp_public';
CREATE INDEX traces_by_user_and_status ON traces (tenant_id, user_id, status, id, channel) WHERE status <> 'completed';
CREATE INDEX traces_by_user_and_channel ON traces (tenant_id, user_id, channel, id) WHERE channel <> 'mcp_public';
CREATE INDEX traces_by_channel_and_status ON traces (tenant_id, channel, status, id) WHERE status <> 'completed';
CREATE INDEX traces_of_revoked_keys ON traces (tenant_id, id, user_id) WHERE reason = 'credential_revoked';
