package faults

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// Two replicas with default settings start at once, and one restarts while the other is busy.
func TestCallsSucceedOnAHostedDatabase(t *testing.T) {
	t.Parallel()
	for name, database := range map[string]func(*testing.T) string{
		"a role with 10 connections":       func(t *testing.T) string { return testenv.LimitedPostgres(t, 10) },
		"a session pooler with 15 clients": func(t *testing.T) string { return sessionPooler(t, testenv.Postgres(t), 15) },
		"PgBouncer in transaction mode":    func(t *testing.T) string { return testenv.PgBouncer(t, testenv.Postgres(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Env: outageSettings(database(t))})
			operator := in.Operator()
			reader := operator.As(operator.ReadKey().Secret)
			operator.PutDocument("default", harness.Document{Path: "kiln.md", Content: "kiln"})
			var loads []*load
			for _, request := range []func() *http.Request{
				func() *http.Request { return searchRequest(reader) },
				func() *http.Request { return operator.Request(http.MethodGet, "/v1/agents", nil) },
				func() *http.Request {
					return operator.Request(http.MethodPut, harness.DocumentPath("default", "kiln.md"), harness.Document{Content: "kiln " + rand.Text()})
				},
			} {
				loads = append(loads, startLoad(t, 16, func() reply {
					r := exchange(request())
					if strings.Contains(r.body, `"isError":true`) {
						r.status = 0
					}
					return r
				}))
			}
			loads[2].await(20, http.StatusOK)
			in.Runtimes[0].Stop()
			loads[2].await(20, http.StatusOK)
			in.Runtimes[0].Start()
			loads[2].await(20, http.StatusOK)
			for _, callers := range loads {
				callers.cancel()
			}
			for _, callers := range loads {
				callers.wantAll(http.StatusOK)
			}
			in.CLI("doctor", "--server", in.URL).MustRun(t)
		})
	}
}

func TestBackupAndRestoreThroughPgBouncer(t *testing.T) {
	t.Parallel()
	from, to := startOn(t, testenv.PgBouncer(t, testenv.Postgres(t))), startOn(t, testenv.PgBouncer(t, testenv.Postgres(t)))
	key := from.Operator().ReadKey()
	from.Operator().PutDocument("default", harness.Document{Path: "kiln.md", Content: "Fire it slowly."})
	archive := filepath.Join(t.TempDir(), "backup.age")
	for _, command := range []harness.Command{from.CLI("backup", archive), to.CLI("restore", archive)} {
		command.Env["DEWEE_BACKUP_PASSPHRASE"] = "correct horse battery"
		command.MustRun(t)
	}
	assert.Contains(t, exchange(getRequest(to.Client().As(key.Secret), "kiln.md")).body, "Fire it slowly.")
	assert.Contains(t, to.CLI("doctor").MustRun(t), "through a pooler")
}

func TestTheURLThatAHostPrintsWorks(t *testing.T) {
	t.Parallel()
	borrowed := httptest.NewTLSServer(nil) // for its certificate
	defer borrowed.Close()
	for query, secure := range map[string]bool{"": false, "pgbouncer=true": true, "sslmode=require&channel_binding=require": true} {
		t.Run(query, func(t *testing.T) {
			dsn := startDatabaseProxy(t, testenv.Postgres(t), query, func(client net.Conn, serve func(net.Conn)) {
				if secure { // accept the client's SSLRequest, and then only TLS
					_, _ = io.CopyN(io.Discard, client, 8)
					_, _ = client.Write([]byte("S"))
					client = tls.Server(client, borrowed.TLS)
				}
				serve(client)
			})
			in := startOn(t, dsn)
			in.Operator().PutDocument("default", harness.Document{Path: "kiln.md", Content: "kiln"})
			// The test server may have fsync off. doctor then warns about that instead.
			if said := in.CLI("doctor").MustRun(t); !strings.Contains(said, "power cut") {
				assert.Equal(t, "a warning in "+said, strings.Contains(said, "no channel binding"), strings.Contains(query, "channel_binding"))
			}
		})
	}
}

func TestAScopeFromANewerReleaseIsIgnored(t *testing.T) {
	t.Parallel()
	in := startOn(t, testenv.Postgres(t))
	operator := in.Operator()
	wider, alien := operator.ReadKey(), operator.ReadKey()
	runSQL(t, in.DSN, `UPDATE api_keys SET scopes = 'mcp.future ' || scopes WHERE id = '`+wider.ID+`'`)
	runSQL(t, in.DSN, `UPDATE api_keys SET scopes = 'mcp.future' WHERE id = '`+alien.ID+`'`)
	operator.Send(searchRequest(operator.As(wider.Secret))).OK()
	operator.Send(searchRequest(operator.As(alien.Secret))).Want(http.StatusUnauthorized)
	operator.Get("/v1/api-keys").OK()
}

// sessionPooler is a fake pooler that refuses more than size clients. Like Supabase's, it does so
// with an internal error during connection startup.
func sessionPooler(t *testing.T, dsn string, size int32) string {
	const refusal = "SFATAL\x00VFATAL\x00CXX000\x00M(EMAXCONNSESSION) max clients reached in session mode\x00\x00"
	var clients atomic.Int32
	return startDatabaseProxy(t, dsn, "sslmode=disable", func(client net.Conn, serve func(net.Conn)) {
		if clients.Add(1) <= size {
			defer clients.Add(-1)
			serve(client)
			return
		}
		clients.Add(-1)
		var length int32 // of the startup message
		_ = binary.Read(client, binary.BigEndian, &length)
		_, _ = io.CopyN(io.Discard, client, int64(length)-4)
		_, _ = client.Write(append(binary.BigEndian.AppendUint32([]byte("E"), uint32(4+len(refusal))), refusal...))
	})
}

// startDatabaseProxy starts a proxy in front of the database, and returns its URL with this query. greet
// handles each client, and calls serve to pass the connection on to the database.
func startDatabaseProxy(t *testing.T, dsn, query string, greet func(client net.Conn, serve func(net.Conn))) string {
	front, listener := assert.Must(url.Parse(dsn)), assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	server := front.Host
	serve := func(client net.Conn) {
		back, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		var r relay
		go r.pass(client, back)
		r.pass(back, client)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				greet(client, serve)
			}()
		}
	}()
	front.Host, front.RawQuery = listener.Addr().String(), query
	return front.String()
}
