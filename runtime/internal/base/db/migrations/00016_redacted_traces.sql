-- When the private text of a member's traces was last deleted. A trace that began
-- before then, and was still queued, is stored without its text.
ALTER TABLE members ADD COLUMN redacted_at BIGINT NOT NULL DEFAULT 0;

-- Deleting a member's personal data used to leave that text. The audit log does not
-- say which removals deleted data, so this takes those that left none behind.
UPDATE members SET redacted_at = removal.removed_at
FROM (SELECT tenant_id, target, MAX(created_at) AS removed_at FROM audit WHERE action = 'member.remove' GROUP BY tenant_id, target) removal
WHERE removal.tenant_id = members.tenant_id AND removal.target = members.user_id
    AND NOT EXISTS (
        SELECT 1 FROM agents a JOIN memory_documents d ON d.agent_id = a.id
        WHERE a.tenant_id = members.tenant_id AND d.user_id = members.user_id AND d.updated_at <= removal.removed_at)
    AND NOT EXISTS (
        SELECT 1 FROM conversations c
        WHERE c.tenant_id = members.tenant_id AND c.owner = 'user:' || members.user_id AND c.created_at <= removal.removed_at)
    AND NOT EXISTS (
        SELECT 1 FROM workflow_runs r
        WHERE r.tenant_id = members.tenant_id AND r.user_id = members.user_id AND r.started_at <= removal.removed_at);

UPDATE traces SET error = '', own_paths = ''
WHERE (error <> '' OR own_paths <> '') AND EXISTS (
    SELECT 1 FROM members m
    WHERE m.tenant_id = traces.tenant_id AND m.user_id = traces.user_id
        AND m.redacted_at > 0 AND (m.role = '' OR traces.started_at <= m.redacted_at));

UPDATE spans SET error = '', output = ''
WHERE (error <> '' OR output <> '') AND EXISTS (
    SELECT 1 FROM traces t JOIN members m ON m.tenant_id = t.tenant_id AND m.user_id = t.user_id
    WHERE t.tenant_id = spans.tenant_id AND t.id = spans.trace_id
        AND m.redacted_at > 0 AND (m.role = '' OR t.started_at <= m.redacted_at));
