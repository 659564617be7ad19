package oauthclient

import (
	"cmp"
	"context"
	"errors"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// StartOwn begins a sign-in for p's own token, which only this dashboard session
// can finish. From then on p's calls carry it, and nobody else's.
func (s *Service) StartOwn(ctx context.Context, p access.Principal, server Server, browser string) (Started, error) {
	if err := cmp.Or(p.Require(access.OperatorWrite), server.checkOwner(p)); err != nil {
		return Started{}, err
	}
	if browser == "" {
		return Started{}, fault.Forbidden("an account of your own is connected from the dashboard")
	}
	started, err := s.start(ctx, p, server, p.UserID, browser)
	// The cause may quote the server's URL, which may hold a key.
	if told, ok := errors.AsType[*fault.Error](err); ok && !p.Scopes.Has(access.OperatorAdmin) {
		err = told.Reword("%s offers no sign-in that Dewee can use; an admin who tries it sees why", server.Name)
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

// RevokeOwn is Revoke for p's own token. A member who has become a viewer may still take theirs back.
func (s *Service) RevokeOwn(ctx context.Context, p access.Principal, server Server) (Revoked, error) {
	if err := server.checkOwner(p); err != nil {
		return Revoked{}, err
	}
	return s.revoke(ctx, p, server, p.UserID)
}

// checkOwner keeps a principal with no user from being taken for the shared owner.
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
