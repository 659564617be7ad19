-- A login has a password or an OIDC issuer. Its name is a user id, and is not
-- unique: any tenant's admin can invite any name, and must not be able to take
-- it from the other tenants.
CREATE TABLE logins (
    id            TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    issuer        TEXT NOT NULL,
    created_at    BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX logins_by_name ON logins (name);
CREATE UNIQUE INDEX logins_by_issuer ON logins (issuer, name) WHERE issuer <> '';

-- The members that a login has joined. An equal name alone joins nothing.
CREATE TABLE login_members (
    login_id  TEXT NOT NULL REFERENCES logins (id) ON DELETE CASCADE,
    tenant_id TEXT NOT NULL,
    user_id   TEXT NOT NULL,
    PRIMARY KEY (login_id, tenant_id),
    FOREIGN KEY (tenant_id, user_id) REFERENCES members (tenant_id, user_id)
) WITHOUT ROWID;
CREATE INDEX login_members_by_member ON login_members (tenant_id, user_id);

CREATE TABLE login_sessions (
    hash       TEXT PRIMARY KEY,
    id         TEXT NOT NULL,
    login_id   TEXT NOT NULL REFERENCES logins (id) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX login_sessions_by_login ON login_sessions (login_id);

-- key_id and by_operator say who made the link. It works only while they still could.
CREATE TABLE login_links (
    tenant_id   TEXT NOT NULL REFERENCES tenants (id),
    user_id     TEXT NOT NULL,
    hash        TEXT NOT NULL UNIQUE,
    purpose     TEXT NOT NULL,
    key_id      TEXT NOT NULL,
    by_operator BOOLEAN NOT NULL,
    expires_at  BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, user_id)
) WITHOUT ROWID;

-- subject is a digest of a name, an address or both.
CREATE TABLE login_attempts (
    subject    TEXT PRIMARY KEY,
    attempts   BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
) WITHOUT ROWID;
