package main

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const poolSize = 16

// schema sets toast_tuple_target to keep each document in its row, so that ranking never reads TOAST.
const schema = `
CREATE TABLE api_keys (
	hash bytea PRIMARY KEY, id bigint GENERATED ALWAYS AS IDENTITY, tenant_id bigint NOT NULL, revoked_at timestamptz);
CREATE TABLE agents (
	tenant_id bigint, key text, id bigint NOT NULL, archived_at timestamptz, PRIMARY KEY (tenant_id, key));
CREATE TABLE documents (
	agent_id bigint, path text, content text NOT NULL,
	terms tsvector GENERATED ALWAYS AS (to_tsvector('english', content)) STORED,
	PRIMARY KEY (agent_id, path)) WITH (toast_tuple_target = 8160);
CREATE TABLE traces (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tenant_id bigint NOT NULL, key_id bigint NOT NULL,
	name text NOT NULL, status text NOT NULL, started_at timestamptz NOT NULL, duration_ms bigint NOT NULL);
CREATE INDEX ON traces (tenant_id, started_at);
INSERT INTO agents VALUES (1, 'default', 1)`

// searchQuery ORs the terms, because one document seldom contains every word of a question.
const searchQuery = `
SELECT path, content, ts_rank(terms, query) AS rank
FROM documents, CAST(replace(plainto_tsquery('english', $2)::text, '&', '|') AS tsquery) AS query
WHERE agent_id = $1 AND terms @@ query
ORDER BY rank DESC LIMIT 6`

type store struct{ db *sql.DB }

func openStore(dsn string, keys []string, documents map[string]string) (store, error) {
	db, err := sql.Open("postgres", dsn)
	if err != nil {
		return store{}, err
	}
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)

	paths := slices.Sorted(maps.Keys(documents))
	texts := make([]string, len(paths))
	for i, path := range paths {
		texts[i] = documents[path]
	}
	execute := func(statement string, arguments ...any) {
		if err == nil {
			_, err = db.Exec(statement, arguments...)
		}
	}
	execute(schema)
	execute(`INSERT INTO api_keys (hash, tenant_id) SELECT sha256(convert_to(unnest($1::text[]), 'UTF8')), 1`, pq.Array(keys))
	execute(`INSERT INTO documents SELECT 1, * FROM unnest($1::text[], $2::text[])`, pq.Array(paths), pq.Array(texts))
	execute(`CREATE INDEX ON documents USING gin (terms)`)
	execute(`VACUUM ANALYZE api_keys, agents, documents`)
	return store{db}, err
}

type caller struct{ keyID, tenantID int64 }

// requireKey authenticates a request, with the first of a call's three SELECTs.
func (s store) requireKey(next http.Handler) http.Handler {
	verify := func(ctx context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		var c caller
		err := s.db.QueryRowContext(ctx,
			`SELECT id, tenant_id FROM api_keys WHERE hash = sha256($1) AND revoked_at IS NULL`, []byte(token),
		).Scan(&c.keyID, &c.tenantID)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{Expiration: time.Now().Add(time.Hour), Extra: map[string]any{"caller": c}}, err
	}
	return auth.RequireBearerToken(verify, nil)(next)
}

// traced looks up the agent (the second SELECT), runs the tool (the third), and inserts a trace.
func traced[In, Out any](s store, run func(ctx context.Context, agentID int64, in In) (Out, error)) mcp.ToolHandlerFor[In, Out] {
	return func(ctx context.Context, request *mcp.CallToolRequest, in In) (_ *mcp.CallToolResult, out Out, err error) {
		c, started := request.Extra.TokenInfo.Extra["caller"].(caller), time.Now()
		var agentID int64
		err = s.db.QueryRowContext(ctx,
			`SELECT id FROM agents WHERE tenant_id = $1 AND key = $2 AND archived_at IS NULL`, c.tenantID, "default",
		).Scan(&agentID)
		if err != nil {
			return nil, out, err
		}
		status := "completed"
		if out, err = run(ctx, agentID, in); err != nil {
			status = "error"
		}
		_, traceErr := s.db.ExecContext(ctx,
			`INSERT INTO traces (tenant_id, key_id, name, status, started_at, duration_ms) VALUES ($1, $2, $3, $4, $5, $6)`,
			c.tenantID, c.keyID, request.Params.Name, status, started, time.Since(started).Milliseconds())
		return nil, out, errors.Join(err, traceErr)
	}
}

func (s store) addTools(server *mcp.Server) {
	mcp.AddTool(server, &mcp.Tool{Name: "memory_get"}, traced(s, s.get))
	mcp.AddTool(server, &mcp.Tool{Name: "memory_search"}, traced(s, s.search))
}

func (s store) get(ctx context.Context, agentID int64, in getInput) (document, error) {
	found := document{Path: in.Path}
	err := s.db.QueryRowContext(ctx, `SELECT content FROM documents WHERE agent_id = $1 AND path = $2`, agentID, in.Path).Scan(&found.Text)
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoDocument
	}
	return found, err
}

type searchInput struct {
	Query string `json:"query"`
}

type hit struct {
	Path      string  `json:"path"`
	StartLine int     `json:"start_line"`
	EndLine   int     `json:"end_line"`
	Score     float64 `json:"score"`
	Snippet   string  `json:"snippet"`
	Scope     string  `json:"scope"`
}

type hits struct {
	Results []hit `json:"results"`
	Count   int   `json:"count"`
}

func (s store) search(ctx context.Context, agentID int64, in searchInput) (hits, error) {
	rows, err := s.db.QueryContext(ctx, searchQuery, agentID, in.Query)
	if err != nil {
		return hits{}, err
	}
	defer rows.Close()
	results := []hit{}
	for rows.Next() {
		h := hit{StartLine: 1, Scope: "shared"}
		if err := rows.Scan(&h.Path, &h.Snippet, &h.Score); err != nil {
			return hits{}, err
		}
		h.EndLine = strings.Count(h.Snippet, "\n")
		results = append(results, h)
	}
	return hits{Results: results, Count: len(results)}, rows.Err()
}
