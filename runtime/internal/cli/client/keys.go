package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
)

// CreateKey creates an API key. Only this response has its secret.
func (c *Client) CreateKey(ctx context.Context, req apikey.NewKey) (apikey.KeyWithSecret, error) {
	return call[apikey.KeyWithSecret](ctx, c, http.MethodPost, "/v1/api-keys", req)
}

// ListKeys returns a page of API keys.
func (c *Client) ListKeys(ctx context.Context, page db.Page) (apikey.List, error) {
	return call[apikey.List](ctx, c, http.MethodGet, "/v1/api-keys"+query(page), nil)
}

// RevokeKey revokes an API key. The id "self" means the caller's.
func (c *Client) RevokeKey(ctx context.Context, id string) (apikey.Key, error) {
	return call[apikey.Key](ctx, c, http.MethodPost, route("/v1/api-keys/{id}/revoke", id), nil)
}

// RotateKey replaces an API key's secret. The id "self" means the caller's.
func (c *Client) RotateKey(ctx context.Context, id string) (apikey.KeyWithSecret, error) {
	return call[apikey.KeyWithSecret](ctx, c, http.MethodPost, route("/v1/api-keys/{id}/rotate", id), nil)
}
