package limit

import (
	"strconv"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

var start = time.Unix(1_800_000_000, 0)

func value(n int) access.Digest { return access.Secret(strconv.Itoa(n)).Digest() }

func TestBurstIsASixthOfTheRateAndNeverUnder20(t *testing.T) {
	for perMinute, burst := range map[int]int{1: 20, 120: 20, 600: 100} {
		budgets := NewBudgets(perMinute, 1, 1)
		for i := range burst {
			if wait := budgets.CountRequest("a", start); wait != 0 {
				t.Fatalf("%d a minute: request %d must wait %v", perMinute, i+1, wait)
			}
		}
		wait := budgets.CountRequest("a", start)
		if want := time.Minute / time.Duration(perMinute); (wait - want).Abs() > time.Millisecond {
			t.Errorf("%d a minute: wait after the burst = %v, want %v", perMinute, wait, want)
		}
		if budgets.CountRequest("b", start) != 0 {
			t.Error("one credential spent another's budget")
		}
		if budgets.CountRequest("a", start.Add(wait+time.Millisecond)) != 0 {
			t.Error("still refused after the wait that it was told")
		}
	}
}

func TestCallsAndStreamsHaveSlotsOfTheirOwn(t *testing.T) {
	budgets := NewBudgets(120, 2, 1)
	got := []bool{
		budgets.acquire("a", Call, start), budgets.acquire("a", Call, start), budgets.acquire("a", Call, start),
		budgets.acquire("a", Stream, start), budgets.acquire("a", Stream, start),
	}
	if [5]bool(got) != [5]bool{true, true, false, true, false} {
		t.Errorf("slots given = %v", got)
	}
	budgets.release("a", Call, start)
	if !budgets.acquire("a", Call, start) {
		t.Error("an ended call kept its slot")
	}
}

func TestAFullTableDropsTheLongestIdleAndNeverABusyEntry(t *testing.T) {
	budgets := NewBudgets(1<<30, 1, 1)
	budgets.acquire("busy", Call, start)
	for i := range Capacity {
		budgets.CountRequest(strconv.Itoa(i), start)
	}
	entries := budgets.table.entries
	if entries.Len() != Capacity || entries.Contains("0") || !entries.Contains("1") {
		t.Errorf("%d entries; longest idle kept: %v; next kept: %v", entries.Len(), entries.Contains("0"), entries.Contains("1"))
	}
	if budgets.acquire("busy", Call, start) {
		t.Error("a flood lifted the limit of a credential with a call in flight")
	}
}

func TestATableOfBusyEntriesRefusesNewcomers(t *testing.T) {
	budgets := NewBudgets(120, 1, 1)
	for i := range Capacity {
		budgets.acquire(strconv.Itoa(i), Call, start)
	}
	if budgets.CountRequest("new", start) == 0 || budgets.acquire("new", Call, start) {
		t.Error("the table grew past its capacity")
	}
	budgets.release("7", Call, start)
	if budgets.CountRequest("new", start) != 0 {
		t.Error("still refused once there was room")
	}
}

func TestSweepForgetsOnlyWhatHasIdledTenMinutes(t *testing.T) {
	budgets, failures := NewBudgets(120, 1, 1), NewFailures(60, 600)
	budgets.CountRequest("idle", start)
	budgets.acquire("busy", Stream, start)
	budgets.CountRequest("recent", start.Add(time.Second))
	failures.CountUnknown(value(1), start)
	failures.CountRealKey(value(2), "id", start)

	budgets.Sweep(start.Add(10 * time.Minute))
	failures.Sweep(start.Add(10 * time.Minute))
	if kept := budgets.table.entries.Keys(); len(kept) != 2 || kept[0] != "busy" || kept[1] != "recent" {
		t.Errorf("kept %v", kept)
	}
	if n := failures.unknown.entries.Len() + failures.realKeys.entries.Len(); n != 0 {
		t.Errorf("%d idle failures kept", n)
	}
}

func TestPastTheGlobalLimitOnlyKnownValuesAreTracked(t *testing.T) {
	failures := NewFailures(1, 3)
	for i := range 3 {
		failures.CountUnknown(value(i), start)
	}
	if failures.CountUnknown(value(0), start) == 0 {
		t.Error("a tracked value escaped its limit")
	}
	for range 3 {
		if failures.CountUnknown(value(99), start) != 0 {
			t.Error("a new value was tracked past the global limit")
		}
	}
}

func TestNoFloodTouchesARealKeysCount(t *testing.T) {
	failures := NewFailures(1, 1<<30)
	failures.CountRealKey(value(-1), "first", start)
	for i := range 2 * Capacity {
		failures.CountUnknown(value(i), start)
	}
	if n := failures.unknown.entries.Len(); n != Capacity {
		t.Errorf("%d values tracked", n)
	}
	for _, attempt := range []string{"second", "third"} {
		if wait, id := failures.CountRealKey(value(-1), attempt, start); wait == 0 || id != "second" {
			t.Errorf("%s attempt: wait %v, counted on %q", attempt, wait, id)
		}
	}
}
