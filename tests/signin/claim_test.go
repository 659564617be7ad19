package signin

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func claim(in *harness.Instance, field, proof, user string) *harness.Response {
	return in.Visitor().PostForm("/app/claim", form(field, proof, "user_id", user, "password", harness.Password))
}

// printedLink waits until the latest claim link in the log differs from other, and returns it.
func printedLink(t *testing.T, in *harness.Instance, other string) (link string) {
	t.Helper()
	harness.Eventually(t, "dewee up prints a link", func() bool {
		if links := linkPattern.FindAllString(in.Logs(), -1); len(links) > 0 {
			link = links[len(links)-1]
		}
		return link != "" && link != other
	})
	return link
}

func TestOnlyTheGatewayTokenClaimsANewInstance(t *testing.T) {
	onBothDatabases(t, func(_ *testing.T, in *harness.Instance) {
		in.Visitor().Visit("/app/").Shows("no owner yet")
		adminKey := in.Operator().CreateKey(ann, "operator.admin").Secret
		invitation := codeOf(in.Operator().Invite(eve, "viewer"))
		for _, proof := range []string{"", "wrong", adminKey, invitation} {
			claim(in, "token", proof, eve).Want(http.StatusUnauthorized)
			claim(in, "code", proof, eve).Want(http.StatusUnauthorized)
		}
		in.Visitor().PostForm("/app/claim", form("token", in.Token, "user_id", ann, "password", "short")).
			Want(http.StatusBadRequest).Shows("12 to 256 characters").Lacks(in.Token)
		claim(in, "token", in.Token, " ").Want(http.StatusBadRequest)

		claim(in, "token", " "+in.Token+"\n", "Ann@Example.test").OK().Shows("You own this instance now", ann, "owner")
		in.Client().As(adminKey).Get("/v1/members").OK()

		claim(in, "token", in.Token, eve).Want(http.StatusConflict)
		in.Visitor().Visit("/app/claim").Want(http.StatusConflict)
		in.Visitor().Visit("/app/").Lacks("no owner yet")
	})
}

func TestOfClaimsAtOnceOneWins(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		var claims sync.WaitGroup
		var won atomic.Int32
		for _, user := range []string{ann, bob, eve} {
			claims.Go(func() {
				if claim(in, "token", in.Token, user).Status == http.StatusOK {
					won.Add(1)
				}
			})
		}
		claims.Wait()
		if owners := strings.Count(in.Operator().Get("/v1/members").Body, `"owner"`); won.Load() != 1 || owners != 1 {
			t.Errorf("%d claims won, and there are %d owners", won.Load(), owners)
		}
	})
}

func TestClaimingAMemberEndsTheirEarlierLogin(t *testing.T) {
	in := start(t, runtimeOnly)
	earlier := in.SignedIn(harness.OwnerName, "viewer")
	in.Owner().Page("/audit").OK()
	wantSignedOut(t, earlier)
}

func TestUpPrintsALinkThatClaimsOnce(t *testing.T) {
	in := start(t, harness.Options{})
	first := printedLink(t, in, "")
	in.Restart(nil)
	second := printedLink(t, in, first)

	in.Visitor().Visit(first).Shows("expired or was replaced", "Gateway token")
	claim(in, "code", codeOf(first), ann).Want(http.StatusUnauthorized)
	in.Visitor().Visit(second).OK().Lacks("Gateway token")
	claim(in, "code", codeOf(second), ann).OK()

	// Even after the owner is removed, the link in the log cannot be used again.
	remove(in.Operator(), ann)
	claim(in, "code", codeOf(second), eve).Want(http.StatusUnauthorized)

	in.Owner()
	in.Restart(nil)
	harness.Eventually(t, "dewee up has announced itself", func() bool {
		logs := in.Logs()
		return strings.LastIndex(logs, "Dewee is running") > strings.LastIndex(logs, "no owner yet") && strings.Count(logs, "Dewee is running") == 3
	})
	if printed := len(linkPattern.FindAllString(in.Logs(), -1)); printed != 2 {
		t.Errorf("%d links were printed, want none once there is an owner", printed)
	}
}
