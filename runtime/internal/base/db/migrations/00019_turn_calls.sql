-- tool_calls is a JSON array of the turn's calls and how each ended, or empty for none.
ALTER TABLE turns ADD COLUMN tool_calls TEXT NOT NULL DEFAULT '';

-- message_key is a digest of the message and the id that its sender gave it, which
-- keeps it from being answered twice. It is emptied if the turn fails having done nothing.
ALTER TABLE turns ADD COLUMN message_key TEXT NOT NULL DEFAULT '';
CREATE UNIQUE INDEX turns_by_message ON turns (tenant_id, message_key) WHERE message_key <> '';
