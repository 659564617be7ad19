-- Moves when a member is given a role, removed or added again.
ALTER TABLE members ADD COLUMN version BIGINT NOT NULL DEFAULT 1;
