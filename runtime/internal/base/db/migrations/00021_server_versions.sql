-- The versions that an edit can expect. Each is the tenant's servers_version at
-- the last such edit, so none is used again after a delete.
ALTER TABLE mcp_servers ADD COLUMN settings_version BIGINT NOT NULL DEFAULT 1;
ALTER TABLE mcp_credentials ADD COLUMN version BIGINT NOT NULL DEFAULT 1;
ALTER TABLE mcp_grants ADD COLUMN version BIGINT NOT NULL DEFAULT 1;

-- These two tell whether a denied tool may have been renamed since its denial
-- was written. listing_version is the servers_version at which a tool last came
-- or went, and 0 for a server's first tools. reviewed_version is the one at which
-- an admin last reviewed a grant's denials.
ALTER TABLE mcp_tools ADD COLUMN listing_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE mcp_grants ADD COLUMN reviewed_version BIGINT NOT NULL DEFAULT 0;

-- Where a tool has gone already, nobody knows which of the others came after it.
UPDATE mcp_tools SET listing_version = 1 WHERE server_id IN (SELECT server_id FROM mcp_tools WHERE NOT listed);
