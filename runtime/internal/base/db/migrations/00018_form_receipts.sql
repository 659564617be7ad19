-- One row for each dashboard form that was sent, so that sending it again does
-- nothing. id is a digest of the request. answer is sealed with a key that only
-- that request yields, so the database alone cannot open it.
CREATE TABLE form_receipts (
    id      TEXT PRIMARY KEY,
    state   TEXT NOT NULL,
    answer  TEXT NOT NULL,
    sent_at BIGINT NOT NULL
);
