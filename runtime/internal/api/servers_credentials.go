package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/upstream"
)

// UserCredentialsRef names a user's credentials for a server.
type UserCredentialsRef struct {
	ServerRef
	UserID string `query:"user_id" doc:"The caller, if absent. Only the gateway token may name another."`
}

func (r UserCredentialsRef) holder() (string, upstream.Holder) {
	return r.Server, upstream.Holder{Kind: upstream.KindUser, Subject: r.UserID}
}

// ChannelCredentialsRef names a channel's credentials for a server.
type ChannelCredentialsRef struct {
	ServerRef
	Channel string `path:"channel" enum:"api,dashboard,workflow"`
}

func (r ChannelCredentialsRef) holder() (string, upstream.Holder) {
	return r.Server, upstream.Holder{Kind: upstream.KindChannel, Subject: r.Channel}
}

type userCredentials struct {
	UserCredentialsRef
	Body upstream.Credentials
}

type channelCredentials struct {
	ChannelCredentialsRef
	Body upstream.Credentials
}

type credentialsRef interface {
	holder() (server string, holder upstream.Holder)
}

func (a *API) serverCredentials(servers *upstream.Service) {
	handleCredentials[UserCredentialsRef](a, servers, "/user-credentials", "a user", access.OperatorWrite,
		func(in *userCredentials) upstream.Credentials { return in.Body })
	handleCredentials[ChannelCredentialsRef](a, servers, "/context-credentials/{channel}", "a channel", access.OperatorAdmin,
		func(in *channelCredentials) upstream.Credentials { return in.Body })
}

func handleCredentials[Ref, WithBody credentialsRef](a *API, servers *upstream.Service, path, whose string, needs access.Scopes, given func(*WithBody) upstream.Credentials) {
	handle(a, route{method: http.MethodGet, path: serverPath + path, summary: "Name the credentials of " + whose, needs: needs},
		func(ctx context.Context, c access.Caller, in *Ref) (upstream.SecretNames, error) {
			server, holder := (*in).holder()
			return servers.Credentials(ctx, c.Principal, server, holder)
		})
	handle(a, route{method: http.MethodPut, path: serverPath + path, summary: "Set the credentials of " + whose, needs: needs},
		func(ctx context.Context, c access.Caller, in *WithBody) (upstream.SecretNames, error) {
			server, holder := (*in).holder()
			return servers.SetCredentials(ctx, c.Principal, server, holder, given(in))
		})
	handleRaw(a, route{method: http.MethodDelete, path: serverPath + path, summary: "Delete the credentials of " + whose, needs: needs, status: http.StatusNoContent},
		func(ctx context.Context, c access.Caller, in *Ref) (*struct{}, error) {
			server, holder := (*in).holder()
			return nil, servers.DeleteCredentials(ctx, c.Principal, server, holder)
		})
}
