package pages

import "testing"

func TestAgentsByRole(t *testing.T) {
	s := start(t)
	const page = "/agents/support"
	agent := form("key", "support", "name", hostile, "description", hostile)
	s.ann.Submit("/agents", agent).Want(403)
	version := field(t, s.admin.Submit("/agents", agent).OK(), "version")
	s.admin.Submit(page+"/settings", form("version", version, "instructions", "Be brief.")).OK()
	refused := s.admin.Submit(page+"/settings", form("version", version, "instructions", "Be long.")).Want(409).Shows("Be long.")
	if field(t, refused, "version") != version {
		t.Error("a refused edit came back at the new version, so saving it again would undo the other")
	}
	for _, path := range []string{"/agents", page, page + "/settings"} {
		staysText(t, s.admin.Page(path))
		staysText(t, s.viewer.Page(path).Lacks("<textarea"))
		s.stranger.Page(path).Lacks("onerror")
	}
	s.ann.Page(page + "/settings").Shows("Be brief.")
	s.ann.Page(page).Shows("no model yet")
	for _, action := range []string{"/settings", "/archive", "/restore"} {
		s.ann.Submit(page+action, nil).Want(403)
	}

	s.admin.Submit("/agents/default/archive", nil).OK().Shows("is archived")
	s.ann.Page("/memory").OK() // through the agent that is left
	s.admin.Submit("/agents/default/restore", nil).OK().Lacks("This agent is archived")
}
