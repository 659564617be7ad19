package mcpclient

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func indexOf(names ...string) *toolIndex {
	index := &toolIndex{server: "tracker"}
	for _, name := range names {
		index.add(name, &pin{listed: true})
	}
	return index
}

func (x *toolIndex) permitted(r grantRow) string {
	effect := x.evaluate(r)
	return strings.Join(toolNames(x.filter(func(t *indexedTool) bool { return t.listed && effect.allows(t.name) })), ",")
}

func TestHowADenialIsRead(t *testing.T) {
	index := indexOf("deleteIssue", "file.delete", "get_issue", "settings", "Close Issue")
	const allButDelete = "file.delete,get_issue,settings,Close Issue"
	for denial, want := range map[string]string{
		"deleteIssue": allButDelete, "DELETE*": allButDelete, "delete_issue": allButDelete, "delete-*": allButDelete,
		`"delete_*"`: allButDelete, "^delete_.*$": allButDelete, "\u200bdelete_*": allButDelete,
		"delte_*": allButDelete, "deelte_*": allButDelete, "deletes_*": allButDelete, "d\u0435lete_*": allButDelete,
		"mcp_tracker__delete*": allButDelete, "mcp_earlier__deleteIssue": allButDelete, "mcp__tracker__delete_*": allButDelete, "tracker.delete*": allButDelete,

		RegistryName("tracker", "file.delete"): "deleteIssue,get_issue,settings,Close Issue",
		"Close Issue":                          "deleteIssue,file.delete,get_issue,settings",
		"delete* file.*":                       "get_issue,settings,Close Issue",
		"delete*;file.*|close*,\tsettings":     "get_issue",

		// These patterns are for future tools, and deny none of the current ones.
		"purge_*": "deleteIssue," + allButDelete, "set_*": "deleteIssue," + allButDelete, "*track*": "deleteIssue," + allButDelete,
		// These could mean any tool, so they suspend the grant.
		"delete": "", "deleteIsue": "", "[dD]elete*": "", "purge_*/wipe_*": "", "{delete,close}*": "", " ": "",
	} {
		assert.Equal(t, "with "+denial, index.permitted(grantRow{Deny: stringList{denial}}), want)
	}
}

func TestADenialFindsWordsHoweverTheyAreJoined(t *testing.T) {
	index := indexOf("DELETEUser", "deleteIssues", "delete_issue", "listURLs", "lists_endpoints", "send_mail")
	for denial, want := range map[string]string{
		"delete_*":      "listURLs,lists_endpoints,send_mail",
		"deleteissue*":  "DELETEUser,listURLs,lists_endpoints,send_mail",
		"*deleteissue*": "DELETEUser,listURLs,lists_endpoints,send_mail",
		"list_urls":     "DELETEUser,deleteIssues,delete_issue,lists_endpoints,send_mail",
		"*send*":        "DELETEUser,deleteIssues,delete_issue,listURLs,lists_endpoints",
	} {
		assert.Equal(t, "with "+denial, index.permitted(grantRow{Deny: stringList{denial}}), want)
	}
}

// longNames returns tool names whose words are each one typo away from the words of nearMiss.
func longNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(strings.Repeat(strings.Repeat("a", 29)+"b_", 8), i))
	}
	return names
}

var nearMiss = strings.Repeat(strings.Repeat("a", 29)+"c_", 8) + "*"

func TestAGrantPastTheCostLimitAllowsNothing(t *testing.T) {
	names := longNames(connection.MaxTools)
	index, manyStars := indexOf(append(names, "read")...), slices.Repeat(stringList{strings.Repeat("a*", 128)}, 100)
	for name, r := range map[string]grantRow{
		"near misses":    {Deny: slices.Repeat(stringList{nearMiss}, connection.MaxTools)},
		"denied stars":   {Deny: manyStars},
		"allowed stars":  {Allow: append(stringList{"read"}, manyStars...)},
		"names together": {Deny: slices.Repeat(stringList{strings.Repeat("a ", 128)}, 100)},
	} {
		assert.Equal(t, name, index.permitted(r), "")
		assert.Contains(t, index.evaluate(r).warnings[0], "too many patterns")
	}
	assert.Equal(t, "every name in full", index.permitted(grantRow{Deny: names}), "read")
	assert.Equal(t, "patterns that wait", index.permitted(grantRow{Allow: stringList{"read"}, Deny: slices.Repeat(stringList{"purge_*"}, 100)}), "read")
}

func TestADenialCoversAtLeastWhatItMatchesLiterally(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters := make([]byte, 1+random.IntN(6))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 5000 {
		name, denial := word("aA_. ,"), word("aA_. ,**")
		if matchGlob(denial, name) && indexOf(name, word("aA_")).evaluate(grantRow{Deny: stringList{denial}}).allows(name) {
			t.Fatalf("%q lets %q through", denial, name)
		}
	}
}

func TestNewToolsAreWithheldWhileADeniedOneHasGone(t *testing.T) {
	const reviewed = 5
	for name, c := range map[string]struct {
		goneAt, addedAt int64
		want            string
	}{
		"renamed at once":         {6, 6, "read"},
		"removed, and then added": {6, 7, "read"},
		"added, and then removed": {7, 6, "read"},
		"added before the review": {6, reviewed, "read,remove"},
		"gone before the review":  {reviewed, 6, "read,remove"},
	} {
		index := indexOf("read")
		index.add("delete", &pin{listingVersion: c.goneAt})
		index.add("remove", &pin{listed: true, listingVersion: c.addedAt})
		assert.Equal(t, name, index.permitted(grantRow{Deny: stringList{"delete"}, ReviewedVersion: reviewed}), c.want)
		assert.Equal(t, name+", with no denial", index.permitted(grantRow{ReviewedVersion: reviewed}), "read,remove")
	}
}

func TestAPatternWrittenBeforeAnyToolWasListedMustFitOne(t *testing.T) {
	index := indexOf("delete_issue", "send_message")
	for denial, want := range map[string]string{"delete_*": "send_message", "sned_*": "delete_issue", "deleteisue*": "", "purge_*": ""} {
		assert.Equal(t, "with "+denial, index.permitted(grantRow{Deny: stringList{denial}, Unchecked: true}), want)
	}
}
