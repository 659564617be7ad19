package oauthclient

import (
	"cmp"
	"context"
	"errors"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// StartOwn starts a sign-in for p's own token, which only the given dashboard session can finish.
// The token is then sent with p's calls, and with nobody else's.
func (s *Service) StartOwn(ctx context.Context, p access.Principal, server Server, sessionID string) (Started, error) {
	if err := cmp.Or(p.Require(access.OperatorWrite), server.checkOwner(p)); err != nil {
		return Started{}, err
	}
	if sessionID == "" {
		return Started{}, fault.Forbidden("an account of your own is connected from the dashboard")
	}
	started, err := s.start(ctx, p, server, p.UserID, sessionID)
	// Only admins see the cause: it may quote the server's URL, which may contain an API key.
	if f, ok := errors.AsType[*fault.Error](err); ok && !p.Scopes.Has(access.OperatorAdmin) {
		err = f.Reword("%s offers no sign-in that Dewee can use; an admin who tries it sees why", server.Name)
	}
	return started, err
}

// OwnStatus is Status for p's own token.
func (s *Service) OwnStatus(ctx context.Context, p access.Principal, server Server) (Status, error) {
	if err := server.checkOwner(p); err != nil {
		return Status{}, err
	}
	return s.status(ctx, server, p.UserID)
}

// RevokeOwn is Revoke for p's own token. It is open to viewers, who may have connected before a demotion.
func (s *Service) RevokeOwn(ctx context.Context, p access.Principal, server Server) (Revoked, error) {
	if err := server.checkOwner(p); err != nil {
		return Revoked{}, err
	}
	return s.revoke(ctx, p, server, p.UserID)
}

// checkOwner rejects a principal with no user, whose empty user id would select the shared token.
func (server Server) checkOwner(p access.Principal) error {
	if p.UserID == Shared {
		return fault.Invalid("this credential has no user, so it has no token of its own")
	}
	return cmp.Or(p.Require(access.OperatorRead), server.checkHTTP())
}

func (server Server) auditName(owner string) string {
	if owner == Shared {
		return server.Name
	}
	return server.Name + ", own account"
}
