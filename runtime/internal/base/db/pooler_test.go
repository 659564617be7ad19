package db

import (
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// busyPooler returns a lookup behind a pooler whose only session is taken until release.
func busyPooler(t *testing.T) (lookup *Lookup[string], release func() error) {
	dsn := testenv.PgBouncer(t, testenv.Postgres(t), "default_pool_size = 1")
	database := assert.Must(Open(t.Context(), dsn, ""))
	t.Cleanup(func() { database.Close() })
	lookup = assert.Must(NewLookup(t.Context(), database, `SELECT n, name FROM wanted`, func(name *string) []any { return []any{name} }))
	other := sqlx.MustOpen("postgres", dsn)
	t.Cleanup(func() { other.Close() })
	return lookup, other.MustBeginTx(t.Context(), nil).Rollback
}

func TestALookupWaitsInAPoolersQueue(t *testing.T) {
	t.Parallel()
	lookup, release := busyPooler(t)
	time.AfterFunc(lookupTimeout+time.Second, func() { _ = release() })
	assert.NoError(t, assert.ErrorOf(lookup.Get(LookupKey{"any"})))
}

func TestAPoolerThatStaysBusyIsNamed(t *testing.T) {
	t.Parallel()
	lookup, _ := busyPooler(t)
	told, _ := ToFault(assert.ErrorOf(lookup.Get(LookupKey{"any"})))
	assert.Equal(t, "the code", told.Code, CodeUnreachable)
	assert.Contains(t, told.Message, "pooler has no free connection", "not reachable")
}

func TestASilentPoolerHasNoQueueToWaitIn(t *testing.T) {
	t.Parallel()
	silent := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	dsn := url.URL{Scheme: "postgres", Host: silent.Addr().String(), RawQuery: "sslmode=disable"}
	server := assert.Must(parseDSN(dsn.String()))
	assert.Equal(t, "it queues", server.poolerMayBeQueueing(), false)
}
