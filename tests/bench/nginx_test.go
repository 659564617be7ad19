package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// nginxConfig runs nginx as one process, so that its CPU time can be read like Caddy's. It keeps
// connections open on both sides, as Caddy does by default.
const nginxConfig = `daemon off; master_process off; pid nginx.pid;
events {}
http {
	access_log off;
	keepalive_requests 1000000000;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	upstream bare { server %s; keepalive %d; keepalive_requests 1000000000; }
	server {
		listen %s;
		location / {
			proxy_pass http://bare;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header Host $http_host;
		}
	}
}
`

// startBareBehindNginx starts Bare with nginx as its proxy. If nginx is not installed, it prints a
// note and returns nil.
func startBareBehindNginx(tb testing.TB, notes string, keys []harness.Key) *stack {
	tb.Helper()
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		nginx, err = exec.LookPath("/usr/sbin/nginx") // on Debian, only in root's PATH
	}
	if err != nil {
		fmt.Println("nginx is not installed (Debian: nginx-light), so Bare is not measured behind it.")
		return nil
	}
	server, back := startBaselineServer(tb, "-notes", notes)
	front, prefix := testenv.FreeAddress(tb), tb.TempDir()
	config := filepath.Join(prefix, "nginx.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, back, proxyIdleConns, front), 0o600); err != nil {
		tb.Fatal(err)
	}
	proxy := harness.NewProcess(tb, harness.Command{Path: nginx, Args: []string{"-p", prefix, "-c", config, "-e", "stderr"}}, "http://"+front)
	proxy.Start()
	return &stack{name: "Bare, nginx", url: proxy.URL, keys: keys, proxyPID: proxy.PID(), serverPID: server.PID()}
}
