-- parent_hash is of the refresh token that was traded for this one. A token is
-- superseded once one of those that it was traded for has itself been used.
ALTER TABLE oauth_refresh_tokens ADD COLUMN parent_hash TEXT NOT NULL DEFAULT '';
ALTER TABLE oauth_refresh_tokens ADD COLUMN superseded BOOLEAN NOT NULL DEFAULT FALSE;

-- No row names these as its parent, so nothing else would ever end them.
UPDATE oauth_refresh_tokens SET superseded = TRUE WHERE used_at > 0;
