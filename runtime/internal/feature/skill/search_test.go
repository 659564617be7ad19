package skill

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestRankingFavoursNameAndDescription(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r replica) {
		r.upload(files{}.
			with("accounting", "Close the books.", strings.Repeat("Check each invoice. ", 50)).
			with("billing", "Send an invoice.", "Be polite.").
			with("invoices", "Chase late payers.", "Be firm.").
			with("late", "Work at night.", "").
			with("late-late-show", "Book late guests.", ""))
		assert.Equal(t, "name, then description, then instructions", r.find("how do I invoice?"), "invoices billing accounting")
		assert.Equal(t, "the exact name", fmt.Sprint(r.matches("late", 1)[0].Name, r.matches("late", 1)[0].Score), "late1")
		assert.Equal(t, "results under a limit", len(r.matches("invoice", 2)), 2)
		assert.Equal(t, "found by the keys of front matter", r.find("description"), "")

		found, err := r.Search(t.Context(), r.caller(), SearchRequest{Query: "zebra"})
		assert.NoError(t, err)
		assert.Equal(t, "an empty result has a hint", found.Count == 0 && found.Hint != "", true)
		for cause, question := range map[string]SearchRequest{
			"empty": {Query: " \n"}, "longer": {Query: strings.Repeat("x", MaxQueryLength+1)}, "max_results": {Query: "x", MaxResults: 51},
		} {
			faulttest.WantKind(t, assert.ErrorOf(r.Search(t.Context(), r.caller(), question)), fault.KindInvalid, cause)
		}
	})
}

// A replica must give the same results as a freshly started one, even if it missed writes or its
// index was evicted.
func TestReplicasSeeEachOthersWrites(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r replica) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(words string) string { return strings.Fields(words)[random.IntN(len(strings.Fields(words)))] }
		const names, words = "a-b ab a-c b é z9", "red green blue amber"
		replicas, neighbour := []replica{r, r.another(1 << 30), r.another(1)}, r.neighbour()
		neighbour.Service = replicas[2].Service
		stored := map[string]bool{}
		for step := range 80 {
			writer, name := replicas[random.IntN(3)], pick(names)
			if stored[name] && random.IntN(2) == 0 {
				writer.delete(name)
				delete(stored, name)
			} else {
				writer.upload(files{}.with(name, "skill "+pick(words), pick(words)+" "+pick(words)))
				stored[name] = true
			}
			reader, query := replicas[random.IntN(3)], pick(words)
			assert.Equal(t, fmt.Sprint("skills at step ", step), len(reader.matches("skill", 50)), len(stored))
			assert.Equal(t, fmt.Sprint("results at step ", step), fmt.Sprint(reader.matches(query, 3)), fmt.Sprint(r.another(1).matches(query, 3)))
			assert.Equal(t, "found next door", neighbour.find(query), "")
		}
	})
}

func TestConcurrentWritersEachSeeTheirOwnUploadWhole(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r replica) {
		reader := r.another(1 << 30)
		var writers sync.WaitGroup
		for _, word := range []string{"red", "green", "blue", "amber"} {
			writers.Go(func() {
				for round := range 5 {
					mark := word + strings.Repeat("z", round+1)
					if _, err := r.Import(t.Context(), r.operator, files{}.with("left", mark, "").with("right", mark, "").with(mark, "Mine.", "").zip(), db.Precondition{}); err != nil {
						t.Error(err)
					}
					found, err := reader.Search(t.Context(), r.caller(), SearchRequest{Query: mark})
					if err != nil || (found.Count != 1 && found.Count != 3) {
						t.Errorf("found %+v (%v), want the writer's own skill, and both of the pair or neither", found.Results, err)
					}
				}
			})
		}
		writers.Wait()
		assert.Equal(t, "version", r.caller().SkillsVersion.Number, 20)
	})
}
