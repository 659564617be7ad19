package harness

import (
	"net/http"
	"net/url"
)

// Tenant is a workspace.
type Tenant struct {
	ID   string `json:"id"`
	Slug string `json:"slug"`
}

// CreateTenant creates a tenant.
func (c Client) CreateTenant(slug string) (tenant Tenant) {
	c.tb.Helper()
	c.Post("/v1/tenants", Object{"slug": slug, "name": slug}).OK().Decode(&tenant)
	return tenant
}

// Agent is an agent as the API returns it.
type Agent struct {
	ID  string `json:"id"`
	Key string `json:"key"`
}

// CreateAgent creates an agent.
func (c Client) CreateAgent(key string) (agent Agent) {
	c.tb.Helper()
	c.Post("/v1/agents", Object{"key": key, "name": key}).OK().Decode(&agent)
	return agent
}

// Key is a new API key, with the secret that the API returns only on creation.
type Key struct {
	ID     string `json:"id"`
	Secret string `json:"key"`
	Prefix string `json:"prefix"`
}

// CreateKey creates an API key owned by the given user.
func (c Client) CreateKey(owner string, scopes ...string) (key Key) {
	c.tb.Helper()
	c.Post("/v1/api-keys", Object{"name": "test", "owner_id": owner, "scopes": scopes}).OK().Decode(&key)
	return key
}

// ReadKey creates a key for the public endpoint's read tools.
func (c Client) ReadKey() Key {
	c.tb.Helper()
	return c.CreateKey("reader@example.test", "mcp.tools.read")
}

// Revoke revokes a key.
func (c Client) Revoke(key Key) {
	c.tb.Helper()
	c.Post("/v1/api-keys/"+key.ID+"/revoke", nil).OK()
}

// Document is a memory document, shared unless it has a UserID.
type Document struct {
	Path    string `json:"path,omitempty"`
	Content string `json:"content"`
	UserID  string `json:"user_id,omitempty"`
}

// DocumentPath returns the route of an agent's document.
func DocumentPath(agent, path string) string {
	return (&url.URL{Path: "/v1/agents/" + agent + "/memory/documents/" + path}).EscapedPath()
}

// PutDocument writes a document to an agent's memory.
func (c Client) PutDocument(agent string, document Document) {
	c.tb.Helper()
	body := Document{Content: document.Content, UserID: document.UserID}
	c.Do(http.MethodPut, DocumentPath(agent, document.Path), body).OK()
}

// Trace is the record of a call, or of a refused request.
type Trace struct {
	ID        string `json:"id"`
	Channel   string `json:"channel"`
	Status    string `json:"status"`
	Reason    string `json:"reason"`
	KeyPrefix string `json:"key_prefix"`
	Name      string `json:"name"`
}

// Traces returns the first page of traces for a query such as "status=refused".
func (c Client) Traces(query string) []Trace {
	c.tb.Helper()
	var page struct {
		Traces []Trace `json:"traces"`
	}
	c.Get("/v1/traces?" + query).OK().Decode(&page)
	return page.Traces
}

// AwaitTraces polls until the query finds at least n traces. The runtime writes traces in batches.
func (c Client) AwaitTraces(query string, n int) (traces []Trace) {
	c.tb.Helper()
	Eventually(c.tb, "the traces of "+query+" are written", func() bool {
		traces = c.Traces(query)
		return len(traces) >= n
	})
	return traces
}
