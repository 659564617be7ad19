package tenant

import (
	"context"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// maxNamedSignIns keeps a summary short enough for a notice.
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

// RevokeSignIns asks issuers to end the tokens that a committed change deleted.
type RevokeSignIns func(context.Context) EndedSignIns

// Summary tells a person what was deleted and what is left to do. It is empty if nothing was deleted.
func (e EndedSignIns) Summary() string {
	var revoked, live []string
	for _, signIn := range e {
		name := "the shared account at " + signIn.Server
		if signIn.UserID != "" {
			name = signIn.UserID + " at " + signIn.Server
		}
		if signIn.Revoked {
			revoked = append(revoked, name)
		} else {
			live = append(live, name+" ("+signIn.Reason+")")
		}
	}
	var sentences []string
	if len(live) > 0 {
		sentences = append(sentences, "Sign-ins deleted but not revoked at the issuer: "+text.FirstFew(live, maxNamedSignIns)+
			". Withdraw Dewee's access in each of those accounts.")
	}
	if len(revoked) > 0 {
		sentences = append(sentences, "Sign-ins deleted and revoked at the issuer: "+text.FirstFew(revoked, maxNamedSignIns)+".")
	}
	return strings.Join(sentences, " ")
}
