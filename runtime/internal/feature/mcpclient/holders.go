package mcpclient

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Holder is who has credentials or a grant: its kind, and its name or id.
type Holder struct {
	Kind    string `json:"kind" db:"kind"`
	Subject string `json:"subject" db:"subject"`
}

var serverItself = Holder{Kind: KindServer}

func (h Holder) String() string { return h.Kind + ":" + h.Subject }

// heldCredentials are one holder's credentials as they are stored.
type heldCredentials struct {
	Credentials

	version int64
	damaged bool
}

// readCredentials opens all that is stored for a server.
func (s *Service) readCredentials(ctx context.Context, q db.Querier, serverID string) (map[Holder]heldCredentials, error) {
	var rows []struct {
		Holder

		Version int64  `db:"version"`
		Sealed  string `db:"sealed"`
	}
	err := q.SelectContext(ctx, &rows, `SELECT kind, subject, version, sealed FROM mcp_credentials WHERE server_id = $1`, serverID)
	all := make(map[Holder]heldCredentials, len(rows))
	for _, stored := range rows {
		held := heldCredentials{version: stored.Version}
		plain, err := s.options.Box.Open(stored.Sealed, credentialsColumn.Context(serverID, stored.Kind, stored.Subject))
		held.damaged = err != nil || json.Unmarshal(plain, &held.Credentials) != nil
		all[stored.Holder] = held
	}
	return all, err
}

// storeCredentials replaces a holder's credentials, or deletes them if there are none.
func (s *Service) storeCredentials(ctx context.Context, tx *writeTx, serverID string, holder Holder, credentials Credentials) error {
	if credentials.empty() {
		_, err := tx.ExecContext(ctx, `DELETE FROM mcp_credentials WHERE server_id = $1 AND kind = $2 AND subject = $3`, serverID, holder.Kind, holder.Subject)
		return err
	}
	plain, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	sealed := s.options.Box.Seal(plain, credentialsColumn.Context(serverID, holder.Kind, holder.Subject))
	_, err = tx.ExecContext(ctx, `
		INSERT INTO mcp_credentials (server_id, kind, subject, sealed, version) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (server_id, kind, subject) DO UPDATE SET sealed = $4, version = $5`,
		serverID, holder.Kind, holder.Subject, sealed, tx.version)
	return err
}

// reach checks that p may handle a holder's credentials, and gives the holder
// its one spelling. A user who is not named is the caller.
func reach(p access.Principal, typed Holder) (Holder, error) {
	if typed.Kind == KindChannel {
		if !slices.Contains(channels, typed.Subject) {
			return typed, fault.Invalid("the channel must be api, dashboard or workflow")
		}
		return typed, p.Require(access.OperatorAdmin)
	}
	userID, err := access.ParseUserID(typed.Subject)
	if userID == "" {
		userID = p.UserID
	}
	switch {
	case err != nil:
		return typed, err
	case typed.Kind != KindUser:
		return typed, fault.Invalid("credentials belong to a channel or a user")
	case userID == "":
		return typed, fault.Invalid("this credential has no user; with the gateway token, name one in user_id")
	case !p.Sees(userID):
		return typed, fault.Forbidden("a user's credentials are for that user and the gateway token alone")
	}
	return Holder{KindUser, userID}, p.Require(access.OperatorWrite)
}

// StoredCredentials is what is shown of a channel's or a user's credentials.
type StoredCredentials struct {
	SecretNames

	Version int64 `json:"version" doc:"0 if none are stored."`
}

// Credentials names the secrets that a channel or a user has for a server.
func (s *Service) Credentials(ctx context.Context, p access.Principal, ref string, holder Holder) (StoredCredentials, error) {
	holder, err := reach(p, holder)
	if err != nil {
		return StoredCredentials{}, err
	}
	found, err := s.find(ctx, p.TenantID, ref)
	if err != nil {
		return StoredCredentials{}, err
	}
	held := found.credentials[holder]
	return StoredCredentials{held.names(), held.version}, nil
}

var errNoCredentials = fault.Invalid("give an api_key, headers or env")

// SetCredentials replaces the headers and variables that a channel or a user has for a
// server. A blank API key keeps the stored one: without it, calls would run as the shared account.
func (s *Service) SetCredentials(ctx context.Context, p access.Principal, ref string, holder Holder, wanted Credentials, precondition db.Precondition) (StoredCredentials, error) {
	return s.editCredentials(ctx, p, ref, holder, "credentials_set", precondition, func(stored Credentials) (Credentials, error) {
		if wanted.APIKey = strings.TrimSpace(wanted.APIKey); wanted.empty() {
			return wanted, errNoCredentials
		}
		wanted.APIKey = cmp.Or(wanted.APIKey, stored.APIKey)
		return wanted, nil
	})
}

// ChangeCredentials changes the secrets that it names, and keeps the rest of those that a channel or a user has for a server.
func (s *Service) ChangeCredentials(ctx context.Context, p access.Principal, ref string, holder Holder, change CredentialsChange, precondition db.Precondition) (StoredCredentials, error) {
	return s.editCredentials(ctx, p, ref, holder, "credentials_set", precondition, func(stored Credentials) (Credentials, error) {
		if change.APIKey == nil && len(change.Headers)+len(change.Env) == 0 {
			return stored, errNoCredentials
		}
		return change.appliedTo(stored), nil
	})
}

// DeleteCredentials deletes the credentials that a channel or a user has for a server.
func (s *Service) DeleteCredentials(ctx context.Context, p access.Principal, ref string, holder Holder, precondition db.Precondition) error {
	_, err := s.editCredentials(ctx, p, ref, holder, "credentials_delete", precondition, func(Credentials) (Credentials, error) { return Credentials{}, nil })
	return err
}

// editCredentials stores what change makes of a holder's credentials.
func (s *Service) editCredentials(ctx context.Context, p access.Principal, ref string, holder Holder, action string, precondition db.Precondition,
	change func(stored Credentials) (Credentials, error),
) (result StoredCredentials, err error) {
	if holder, err = reach(p, holder); err != nil {
		return result, err
	}
	_, err = s.edit(ctx, p, ref, action, func(tx *writeTx, server *row) (string, error) {
		e, err := s.loadLocked(ctx, tx, p.TenantID, server.ID)
		if err != nil {
			return "", err
		}
		stored := e.credentials[holder]
		if err := tx.expect(precondition, "the credentials of "+holder.String(), stored.version); err != nil {
			return "", err
		}
		wanted, err := change(stored.Credentials)
		if err != nil {
			return "", err
		}
		if wanted.empty() {
			return holder.String(), s.storeCredentials(ctx, tx, server.ID, holder, wanted)
		}
		if stored.damaged && !wanted.identifies() { // calls would then run as the shared account
			return "", fault.Conflict("the stored credentials are damaged, so none of them can be kept; enter them all again, or delete them")
		}
		if err := s.setScoped(ctx, tx, p, server.ID, holder, &wanted, stored.Credentials); err != nil {
			return "", err
		}
		result = StoredCredentials{wanted.names(), precondition.Version(stored.version, tx.version)}
		e.credentials[holder] = heldCredentials{Credentials: wanted}
		return holder.String(), e.checkStored(holder)
	})
	return result, err
}

// setScoped checks and stores a channel's or a user's credentials.
func (s *Service) setScoped(ctx context.Context, tx *writeTx, p access.Principal, serverID string, holder Holder, wanted *Credentials, stored Credentials) error {
	if err := wanted.tidy(); err != nil {
		return err
	}
	if wanted.empty() {
		return errNoCredentials
	}
	if holder.Kind == KindUser {
		if _, err := tenant.FindMember(ctx, tx, p, holder.Subject); err != nil {
			return err
		}
	}
	if err := s.options.Box.RequireCurrent(ctx, tx); err != nil {
		return err
	}
	if err := s.checkEnv(wanted.Env, stored.Env); err != nil {
		return err
	}
	return s.storeCredentials(ctx, tx, serverID, holder, *wanted)
}
