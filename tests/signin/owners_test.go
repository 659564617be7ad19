package signin

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestTheOnlyOwnerStaysUntilAnotherHasJoined(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		operator, owner := in.Operator(), in.Owner()
		api := operator.As(operator.CreateKey(harness.OwnerName, "operator.admin").Secret)
		const self = "/v1/members/" + harness.OwnerName
		wantRefused := func() {
			t.Helper()
			api.Do(http.MethodPatch, self, harness.Object{"role": "admin"}).Want(http.StatusConflict).Shows("last owner who has joined", ann)
			api.Do(http.MethodDelete, self, nil).Want(http.StatusConflict)
		}
		link := linkOn(t, owner.Submit("/members/invite", form("user_id", ann, "role", "owner")))
		wantRefused()

		// An owner's key counts as having joined only while the key can manage the workspace.
		operator.CreateKey(ann, "mcp.tools.read")
		wantRefused()
		key := operator.CreateKey(ann, "operator.admin")
		api.Do(http.MethodDelete, self+"?dry_run=true", nil).OK()
		operator.Revoke(key)
		wantRefused()

		// An owner who has not joined can be removed.
		api.Invite(bob, "owner")
		remove(api, bob)

		in.Visitor().UseLink(link, otherPassword).Want(http.StatusForbidden) // she has a key by now
		in.SignedIn(ann, "owner")
		setRole(api, harness.OwnerName, "admin")
	})
}

func TestAChangeToAMemberCanNameTheVersionThatItSaw(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		operator := in.Operator()
		var seen, now struct{ Version int }
		operator.Post("/v1/members", harness.Object{"user_id": bob}).OK().Decode(&seen)
		remove(operator, bob)
		renewal := harness.Object{"user_id": bob, "expected_version": seen.Version}
		operator.Post("/v1/invitations", renewal).Want(http.StatusConflict)

		// A member who is removed and added again has a new version, even with the same role.
		operator.Post("/v1/members", harness.Object{"user_id": bob}).OK().Decode(&now)
		const member = "/v1/members/" + bob
		operator.Post("/v1/invitations", renewal).Want(http.StatusConflict)
		operator.Do(http.MethodPatch, member, harness.Object{"role": "admin", "expected_version": seen.Version}).Want(http.StatusConflict)
		operator.Do(http.MethodDelete, member+"?expected_version="+strconv.Itoa(seen.Version), nil).Want(http.StatusConflict)
		for _, command := range [][]string{{"members", "set-role", bob, "admin"}, {"members", "remove", bob}} {
			assert.Contains(t, in.CLI(append(command, "--expected-version", strconv.Itoa(seen.Version))...).Run(t).Stderr, "is at version")
		}

		operator.Do(http.MethodPatch, member, harness.Object{"role": "owner", "validate_only": true}).OK()
		operator.Do(http.MethodPatch, member, harness.Object{"role": "admin", "expected_version": now.Version}).OK().Decode(&now)
		operator.Do(http.MethodDelete, member+"?expected_version="+strconv.Itoa(now.Version), nil).OK()
	})
}
