package trace

import (
	"fmt"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/testenv"
)

// BenchmarkStore reports what storing one trace costs, in batches the size of a busy endpoint's.
func BenchmarkStore(b *testing.B) {
	const batch = 2800
	for _, backend := range []string{"sqlite", "postgres"} {
		for _, users := range []int{1, 30, 1000} {
			b.Run(fmt.Sprintf("%s/%d users", backend, users), func(b *testing.B) {
				var dsn string
				if backend == "postgres" {
					dsn = testenv.Postgres(b)
				}
				database, err := db.Open(b.Context(), dsn, b.TempDir())
				if err != nil {
					b.Fatal(err)
				}
				defer database.Close()
				recorder, caller := NewRecorder(database), access.Principal{TenantID: db.NewID(), KeyID: db.NewID(), KeyPrefix: "goclaw_00000000"}
				for n := 1; b.Loop(); n++ {
					for i := range batch {
						caller.UserID = fmt.Sprintf("member-%d@example.test", i%users)
						call := Start(ChannelPublicMCP, "memory_get", access.Caller{Principal: caller})
						call.Status = Completed
						recorder.Record(call)
					}
					store := recorder.flushTraces
					if n%int(countInterval/flushInterval) == 0 {
						store = recorder.Flush
					}
					if err := store(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*batch), "µs/trace")
			})
		}
	}
}
