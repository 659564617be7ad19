-- version is the tenant's skills_version when the skill last changed. size and
-- file_count sum up its files, and hash covers their paths, modes and contents.
CREATE TABLE skills (
    tenant_id   TEXT NOT NULL REFERENCES tenants (id),
    name        TEXT NOT NULL,
    version     BIGINT NOT NULL,
    file_count  BIGINT NOT NULL,
    size        BIGINT NOT NULL,
    hash        TEXT NOT NULL,
    updated_at  BIGINT NOT NULL,
    description TEXT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);
-- Partial in name only: that keeps look-ups by name off this index while a
-- fast-growing table has no statistics.
CREATE INDEX skills_by_version ON skills (tenant_id, version) WHERE version > 0;

-- content is last so that SQLite lists without reading it.
CREATE TABLE skill_files (
    tenant_id  TEXT NOT NULL REFERENCES tenants (id),
    skill      TEXT NOT NULL,
    path       TEXT NOT NULL,
    size       BIGINT NOT NULL,
    executable BOOLEAN NOT NULL,
    content    BLOB NOT NULL,
    PRIMARY KEY (tenant_id, skill, path)
);
