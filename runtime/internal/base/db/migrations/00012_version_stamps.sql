-- A stamp is a random number that a write takes with its version. If the database
-- goes back to an earlier point, version numbers repeat, but stamps do not.
ALTER TABLE agents ADD COLUMN memory_stamp BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tenants ADD COLUMN skills_stamp BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tenants ADD COLUMN servers_stamp BIGINT NOT NULL DEFAULT 0;

-- The stamps of recent versions. counter is memory, skills or servers, and
-- owner_id is the agent or the tenant.
CREATE TABLE version_stamps (
    counter  TEXT NOT NULL,
    owner_id TEXT NOT NULL,
    version  BIGINT NOT NULL,
    stamp    BIGINT NOT NULL,
    PRIMARY KEY (counter, owner_id, version)
) WITHOUT ROWID;
