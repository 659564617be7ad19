-- A grant is a key that belongs to a client, and its access tokens are that key's
-- secrets, each with an expiry of its own. One read therefore admits both.
ALTER TABLE api_keys ADD COLUMN client_id TEXT NOT NULL DEFAULT '';
ALTER TABLE api_key_secrets ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX api_keys_by_client ON api_keys (client_id) WHERE client_id <> '';

-- A client that registered itself has no tenant. One known by a metadata document has no row.
CREATE TABLE oauth_clients (
    id            TEXT PRIMARY KEY,
    tenant_id     TEXT NOT NULL,
    name          TEXT NOT NULL,
    redirect_uris TEXT NOT NULL,
    secret_hash   TEXT NOT NULL,
    created_at    BIGINT NOT NULL
);
CREATE INDEX oauth_clients_by_tenant ON oauth_clients (tenant_id, id);

-- family_hash is of the part that all of a grant's refresh tokens share. It and
-- renewed_at are set once the code has been exchanged.
CREATE TABLE oauth_grants (
    key_id         TEXT PRIMARY KEY REFERENCES api_keys (id) ON DELETE CASCADE,
    resource       TEXT NOT NULL,
    redirect_uri   TEXT NOT NULL,
    code_hash      TEXT NOT NULL UNIQUE,
    code_challenge TEXT NOT NULL,
    family_hash    TEXT UNIQUE,
    renewed_at     BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE oauth_refresh_tokens (
    key_id     TEXT NOT NULL REFERENCES api_keys (id) ON DELETE CASCADE,
    hash       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    used_at    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (key_id, hash)
) WITHOUT ROWID;
