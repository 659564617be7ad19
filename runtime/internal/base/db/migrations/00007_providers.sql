-- Lists of models hold one "provider/model" a line, in the order they are tried.
ALTER TABLE tenants ADD COLUMN default_models TEXT NOT NULL DEFAULT '';
ALTER TABLE agents ADD COLUMN models TEXT NOT NULL DEFAULT '';
ALTER TABLE agents ADD COLUMN instructions TEXT NOT NULL DEFAULT '';

-- api_key is empty, or sealed for "providers/<id>". version moves with every edit.
CREATE TABLE providers (
    id         TEXT PRIMARY KEY,
    tenant_id  TEXT NOT NULL REFERENCES tenants (id),
    name       TEXT NOT NULL,
    type       TEXT NOT NULL,
    base_url   TEXT NOT NULL,
    api_key    TEXT NOT NULL,
    version    BIGINT NOT NULL DEFAULT 1,
    created_at BIGINT NOT NULL,
    UNIQUE (tenant_id, name)
);
