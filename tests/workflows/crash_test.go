package workflows

import (
	"database/sql"
	"net/http"
	"slices"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAKilledRunFinishesAndRepeatsNoFinishedStep(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]harness.Options{
		"restarted on SQLite":     {},
		"restarted on PostgreSQL": {Postgres: true},
		"taken over by a replica": {Postgres: true, Layout: harness.Split, Runtimes: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web := harness.StartSearXNG(t)
			web.HangOnce("during")
			options.Env = web.Env
			in := harness.New(t, options)
			doomed, heir := in.Runtimes[0], in.Runtimes[len(in.Runtimes)-1]
			doomed.Start()
			operator := in.Operator().At(doomed.URL)
			publish(operator, "long", chain(
				searchNode("before"), writeNode("early", "Written once."), searchNode("during"),
				writeNode("late", "${steps.before.results[0].title}, ${input.topic}"),
			))
			id := start(operator, "long", object{"topic": "tides"})
			harness.Eventually(t, "the run is in its third step", func() bool { return slices.Contains(web.Queries(), "during") })
			// Delete the document, so that a repeat of its step would show. Writing the same text over it would not.
			early := harness.DocumentPath("default", "early.md")
			operator.Do(http.MethodDelete, early, nil).OK()

			doomed.Kill()
			heir.Start()
			operator = operator.At(heir.URL)

			finished := await(t, operator, id)
			assert.Prints(t, "status", finished.Status, "completed")
			assert.Prints(t, "steps", finished.path(), "start before early during late end")
			assert.Prints(t, "searches", web.Queries(), "[before during during]")
			operator.Get(early).Want(http.StatusNotFound)
			assert.Contains(t, operator.Get(harness.DocumentPath("default", "late.md")).OK().Body, "About before, tides")

			var trace struct {
				Status string
				Spans  []struct{ Name string }
			}
			operator.Get("/v1/traces/" + id).OK().Decode(&trace)
			assert.Prints(t, "trace", trace, "{completed [{start} {before} {early} {during} {late} {end}]}")
		})
	}
}

func TestAWriteThatWasCutOffWaitsForAPerson(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Postgres: true})
	operator := in.Operator()
	outcomes := []struct{ action, status, path string }{
		{"retry", "completed", "start retry end"},
		{"skip", "completed", "start skip:skipped end"},
		{"fail", "failed", "start fail:unknown_outcome"},
	}
	awaitWriters, release := blockMemoryWrites(t, in.DSN)
	runs := map[string]string{}
	for _, outcome := range outcomes {
		publish(operator, outcome.action, chain(writeNode(outcome.action, "Sent.")))
		runs[outcome.action] = start(operator, outcome.action, nil)
	}
	awaitWriters(len(runs))
	in.Runtimes[0].Kill()
	release()
	in.Start()
	for action, id := range runs {
		stopped := await(t, operator, id)
		assert.Prints(t, "after the crash", stopped.Status+" at "+stopped.Node, "unknown_outcome at "+action)
	}

	// The steps are not sent again, either after another restart or once a worker has looked for due runs.
	in.Restart(nil)
	publish(operator, "other", chain(writeNode("other", "Sent.")))
	assert.Prints(t, "another run", await(t, operator, start(operator, "other", nil)).Status, "completed")

	for _, outcome := range outcomes {
		id, document := runs[outcome.action], harness.DocumentPath("default", outcome.action+".md")
		operator.Get(document).Want(http.StatusNotFound)
		assert.Contains(t, dewee(t, in, 1, "status", "--wait", id), "unknown_outcome", "may or may not have taken effect", "dewee workflows resolve "+id)
		dewee(t, in, 0, "resolve", id, outcome.action)
		resolved := await(t, operator, id)
		assert.Prints(t, outcome.action, resolved.Status+": "+resolved.path(), outcome.status+": "+outcome.path)
		if written := operator.Get(document).Status == http.StatusOK; written != (outcome.action == "retry") {
			t.Errorf("after %s, the document's presence is %t", outcome.action, written)
		}
	}
}

func TestResolvingTwiceNeverSendsALaterStepAgain(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Postgres: true})
	operator, first, second := in.Operator(), writeNode("first", "Sent."), writeNode("second", "Sent.")
	first["timeout_sec"], second["timeout_sec"] = 1, 1
	publish(operator, "both", chain(first, second))
	_, release := blockMemoryWrites(t, in.DSN)
	defer release()
	id := start(operator, "both", nil)
	assert.Prints(t, "in doubt", await(t, operator, id).Node, "first")
	dewee(t, in, 0, "resolve", id, "skip")
	assert.Prints(t, "in doubt next", await(t, operator, id).Node, "second")

	assert.Contains(t, dewee(t, in, 2, "resolve", id, "retry"), "now waits at second")
	dewee(t, in, 0, "resolve", id, "skip", "second")
	assert.Prints(t, "the steps", await(t, operator, id).path(), "start first:skipped second:skipped end")
}

// blockMemoryWrites locks the row that every memory write needs, so that a test can crash the
// runtime in the middle of a write.
func blockMemoryWrites(t *testing.T, dsn string) (awaitWriters func(int), release func()) {
	t.Helper()
	database, err := sql.Open("postgres", dsn)
	assert.NoError(t, err)
	t.Cleanup(func() { database.Close() })
	lock, err := database.BeginTx(t.Context(), nil)
	assert.NoError(t, err)
	_, err = lock.Exec(`SELECT 1 FROM agents FOR NO KEY UPDATE`)
	assert.NoError(t, err)
	awaitWriters = func(want int) {
		harness.Eventually(t, "the writes have begun", func() bool {
			var waiting int
			assert.NoError(t, database.QueryRow(`
				SELECT COUNT(*) FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%UPDATE agents%'`).Scan(&waiting))
			return waiting == want
		})
	}
	return awaitWriters, func() { assert.NoError(t, lock.Rollback()) }
}
