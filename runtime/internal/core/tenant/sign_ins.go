package tenant

import (
	"context"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// maxNamedSignIns is how many sign-ins each sentence of a Summary lists by name.
const maxNamedSignIns = 3

// EndedSignIn is a sign-in to an external server whose tokens were deleted.
type EndedSignIn struct {
	Server  string `json:"server"`
	UserID  string `json:"user_id,omitempty" doc:"Absent for the account that the server's callers shared."`
	Revoked bool   `json:"revoked_at_issuer" doc:"The authorization server has ended the tokens too."`
	Reason  string `json:"reason,omitempty" doc:"Why it has not."`
}

// EndedSignIns are the sign-ins that one change deleted.
type EndedSignIns []EndedSignIn

// RevokeSignIns asks issuers to revoke deleted tokens. Call it after the deletion has committed.
type RevokeSignIns func(context.Context) EndedSignIns

// Summary says which sign-ins were deleted, and which the user must still revoke. It is empty if e is.
func (e EndedSignIns) Summary() string {
	var revoked, unrevoked []string
	for _, signIn := range e {
		name := "the shared account at " + signIn.Server
		if signIn.UserID != "" {
			name = signIn.UserID + " at " + signIn.Server
		}
		if signIn.Revoked {
			revoked = append(revoked, name)
		} else {
			unrevoked = append(unrevoked, name+" ("+signIn.Reason+")")
		}
	}
	var sentences []string
	if len(unrevoked) > 0 {
		sentences = append(sentences, "Sign-ins deleted but not revoked at the issuer: "+text.FirstFew(unrevoked, maxNamedSignIns)+
			". Withdraw Dewee's access in each of those accounts.")
	}
	if len(revoked) > 0 {
		sentences = append(sentences, "Sign-ins deleted and revoked at the issuer: "+text.FirstFew(revoked, maxNamedSignIns)+".")
	}
	return strings.Join(sentences, " ")
}
