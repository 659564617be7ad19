package syncs

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAnEmptyOwnerIsNotTakenForNone(t *testing.T) {
	t.Parallel()
	const memory = "/v1/agents/default/memory"
	in := harness.Start(t, served)
	operator := in.Operator()
	put(in, "a.md", "shared")
	for _, refused := range []*harness.Response{
		operator.Do(http.MethodPut, memory+"/documents/a.md", object{"content": "private", "user_id": ""}),
		operator.Do(http.MethodDelete, memory+"/documents/a.md", object{"user_id": ""}),
		operator.Post(memory+"/import", object{"documents": []object{{"path": "a.md", "content": "private", "user_id": ""}}}),
		operator.Post(memory+"/import", object{"deletions": []object{{"path": "a.md", "source": "wiki", "user_id": ""}}}),
		operator.Post(memory+"/syncs", object{"source": "wiki", "user_id": ""}),
	} {
		assert.Contains(t, refused.Want(http.StatusBadRequest).Body, "user_id: it is empty")
	}
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "shared")

	// The API returns a shared document without user_id, so a client can send it back unchanged.
	assert.Lacks(t, operator.Get(memory+"/documents/a.md").OK().Body+operator.Get(memory+"/documents").OK().Body, "user_id")
}
