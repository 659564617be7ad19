package db

import (
	"os"
	"testing"

	"github.com/lib/pq"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestTheURLsThatHostsPrintKeepTheirProtection(t *testing.T) {
	t.Setenv("PGSSLMODE", "require") // registers a cleanup that restores the variable
	assert.NoError(t, os.Unsetenv("PGSSLMODE"))
	for dsn, want := range map[string]struct {
		mode                pq.SSLMode
		private, unverified bool
	}{
		"ep-a-pooler.eu-central-1.aws.neon.tech/db?sslmode=require&channel_binding=require": {mode: "verify-full"},
		"db.example.com/db?channel_binding=require&sslrootcert=ca.pem":                      {mode: "verify-ca"},
		"db.example.com/db?sslmode=require&channel_binding=prefer":                          {mode: "require"},
		"10.0.0.5/db?channel_binding=require":                                               {mode: "require", private: true, unverified: true},
		"aws-0-eu.pooler.supabase.com:6543/db?pgbouncer=true&supa=base-pooler.x":            {},
		"dpg-abc-a.frankfurt-postgres.render.com/db":                                        {},
		"dpg-abc-a/db":                 {private: true},
		"pgbouncer.abc.flympg.net/db":  {private: true},
		"acme-db.flycast:5432/db":      {private: true},
		"postgres.railway.internal/db": {private: true},
		"[fdaa:0:1::3]/db":             {private: true},
		"flympg.net.example.com/db":    {},
		"203.0.113.5/db":               {},
		"[2001:db8::1]:5432/db":        {},
		"db/db?hostaddr=203.0.113.5":   {},
		"/db?host=one,two.example.com": {},
	} {
		server := assert.Must(parseDSN("postgresql://user:secret@" + dsn))
		assert.Equal(t, dsn+": sslmode", server.SSLMode, want.mode)
		assert.Equal(t, dsn+": private", server.hasPrivateNames(), want.private)
		assert.Equal(t, dsn+": unverified", server.unverified, want.unverified)
		assert.Equal(t, dsn+": settings sent to the server", len(server.Runtime), 0)
	}
	for dsn, want := range map[string]bool{
		"127.0.0.1/db":                         true,
		"[fdaa:0:1::3]/db":                     true,
		"127.0.0.1/db?sslmode=require":         false,
		"127.0.0.1/db?channel_binding=require": false,
		"127.0.0.1/db?sslrootcert=ca.pem":      false,
		"203.0.113.5/db":                       false,
		"db.example.com/db":                    false,
	} {
		server := assert.Must(parseDSN("postgresql://user:secret@" + dsn))
		assert.Equal(t, dsn+" without TLS", server.mayOmitTLS(t.Context()), want)
	}
}
