-- A grant is unchecked if it was written before its server had listed any tool,
-- so that nobody could be told of a pattern that fits none.
ALTER TABLE mcp_grants ADD COLUMN unchecked BOOLEAN NOT NULL DEFAULT FALSE;

UPDATE mcp_grants SET unchecked = TRUE WHERE server_id NOT IN (SELECT server_id FROM mcp_tools);
