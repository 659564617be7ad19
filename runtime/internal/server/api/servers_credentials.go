package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

// UserCredentialsPath names a user's credentials for a server.
type UserCredentialsPath struct {
	ServerPath
	UserID string `query:"user_id" doc:"The caller, if absent. Only the gateway token may name another."`
}

func (r UserCredentialsPath) holder() (string, mcpclient.Holder) {
	return r.Server, mcpclient.Holder{Kind: mcpclient.KindUser, Subject: r.UserID}
}

// ChannelCredentialsPath names a channel's credentials for a server.
type ChannelCredentialsPath struct {
	ServerPath
	Channel string `path:"channel" enum:"api,dashboard,workflow"`
}

func (r ChannelCredentialsPath) holder() (string, mcpclient.Holder) {
	return r.Server, mcpclient.Holder{Kind: mcpclient.KindChannel, Subject: r.Channel}
}

type credentialsPath interface {
	holder() (server string, holder mcpclient.Holder)
}

// CredentialsRequest replaces all the stored secrets.
type CredentialsRequest struct {
	mcpclient.Credentials
	db.Precondition
}

// CredentialsChange changes some of the stored secrets.
type CredentialsChange struct {
	mcpclient.CredentialsChange
	db.Precondition
}

// A credentialsInput is a credentialsPath with a request body.
type credentialsInput[Payload any] interface {
	credentialsPath
	payload() Payload
}

type userCredentials[Body any] struct {
	UserCredentialsPath
	Body Body
}

func (r userCredentials[Body]) payload() Body { return r.Body }

type channelCredentials[Body any] struct {
	ChannelCredentialsPath
	Body Body
}

func (r channelCredentials[Body]) payload() Body { return r.Body }

type userCredentialsDeletion struct {
	UserCredentialsPath
	db.PreconditionQuery
}

type channelCredentialsDeletion struct {
	ChannelCredentialsPath
	db.PreconditionQuery
}

type credentialsDeletion interface {
	credentialsPath
	Precondition() db.Precondition
}

func (a *API) serverCredentials(servers *mcpclient.Service) {
	handleCredentials[UserCredentialsPath, userCredentials[CredentialsRequest], userCredentials[CredentialsChange], userCredentialsDeletion](
		a, servers, serverPath+"/user-credentials", "a user", access.OperatorWrite)
	handleCredentials[ChannelCredentialsPath, channelCredentials[CredentialsRequest], channelCredentials[CredentialsChange], channelCredentialsDeletion](
		a, servers, serverPath+"/context-credentials/{channel}", "a channel", access.OperatorAdmin)
}

// handleCredentials adds the four routes for either users' or channels' credentials. Its type
// parameters are the inputs of the four HTTP methods.
func handleCredentials[
	Get credentialsPath, Put credentialsInput[CredentialsRequest], Patch credentialsInput[CredentialsChange], Delete credentialsDeletion,
](a *API, servers *mcpclient.Service, path, whose string, scope access.Scopes) {
	handle(a, route{method: http.MethodGet, path: path, summary: "Name the credentials of " + whose, scope: scope},
		func(ctx context.Context, c access.Caller, in *Get) (mcpclient.StoredCredentials, error) {
			server, holder := (*in).holder()
			return servers.Credentials(ctx, c.Principal, server, holder)
		})
	handle(a, route{method: http.MethodPut, path: path, summary: "Set the credentials of " + whose, scope: scope},
		func(ctx context.Context, c access.Caller, in *Put) (mcpclient.StoredCredentials, error) {
			server, holder := (*in).holder()
			given := (*in).payload()
			return servers.SetCredentials(ctx, c.Principal, server, holder, given.Credentials, given.Precondition)
		})
	handle(a, route{method: http.MethodPatch, path: path, summary: "Change the credentials of " + whose, scope: scope},
		func(ctx context.Context, c access.Caller, in *Patch) (mcpclient.StoredCredentials, error) {
			server, holder := (*in).holder()
			given := (*in).payload()
			return servers.ChangeCredentials(ctx, c.Principal, server, holder, given.CredentialsChange, given.Precondition)
		})
	handleRaw(a, route{method: http.MethodDelete, path: path, summary: "Delete the credentials of " + whose, scope: scope, status: http.StatusNoContent},
		func(ctx context.Context, c access.Caller, in *Delete) (*struct{}, error) {
			server, holder := (*in).holder()
			return nil, servers.DeleteCredentials(ctx, c.Principal, server, holder, (*in).Precondition())
		})
}
