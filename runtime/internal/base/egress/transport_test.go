package egress_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
)

// redirect returns a URL on public.test that redirects to the given URL with this status.
func redirect(status int, to string) string {
	return "http://public.test/?" + url.Values{"status": {strconv.Itoa(status)}, "to": {to}}.Encode()
}

// redirectOrEcho serves the URLs that redirect builds. For any other, it echoes the request's headers and body.
func redirectOrEcho(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(status)
		return
	}
	body, _ := io.ReadAll(r.Body)
	_ = r.Header.Write(w)
	_, _ = w.Write(body)
}

func TestARedirectLeadsToNoPrivateAddress(t *testing.T) {
	n := newNetwork(t, redirectOrEcho)
	for _, to := range []string{"http://169.254.169.254/", "http://[::ffff:127.0.0.1]/", "http://private.test/", "//10.0.0.1"} {
		if err := get(n.guard(t), redirect(http.StatusFound, to)); codeOf(err) != egress.CodeRefused {
			t.Errorf("%s: got %v", to, err)
		}
		n.wantDialled(t, public+":80")
	}
}

func TestRedirects(t *testing.T) {
	client := &http.Client{Transport: newNetwork(t, redirectOrEcho).guard(t).Transport()}
	chain := func(length int) string {
		to := "/end"
		for range length {
			to = redirect(http.StatusFound, to)
		}
		return to
	}
	const refused, withSecrets, withoutSecrets = "refused", "with secrets", "without secrets"
	for name, test := range map[string]struct{ method, url, want string }{
		"same origin":         {http.MethodGet, redirect(302, "/end"), withSecrets},
		"a call, same origin": {http.MethodPost, redirect(307, "/end"), withSecrets},
		"another host":        {http.MethodGet, redirect(302, "http://other.test/"), withoutSecrets},
		"another port":        {http.MethodGet, redirect(302, "http://public.test:81/"), withoutSecrets},
		"away and back":       {http.MethodGet, redirect(302, strings.Replace(redirect(302, "http://public.test/"), "public", "other", 1)), withoutSecrets},
		"a call, elsewhere":   {http.MethodPost, redirect(307, "http://other.test/?key=hush"), refused},
		"a call made a GET":   {http.MethodPost, redirect(302, "/end"), refused},
		"another scheme":      {http.MethodGet, redirect(302, "ftp://public.test/"), refused},
		"a password":          {http.MethodGet, redirect(302, "http://a:hush@public.test/"), refused},
		"five in a row":       {http.MethodGet, chain(5), withSecrets},
		"six in a row":        {http.MethodGet, chain(6), refused},
	} {
		t.Run(name, func(t *testing.T) {
			request, _ := http.NewRequestWithContext(t.Context(), test.method, test.url, strings.NewReader(""))
			request.Header = http.Header{"Authorization": {"Bearer hush"}, "X-Api-Key": {"hush"}, "Accept": {"text/event-stream"}}
			response, err := client.Do(request)
			if test.want == refused {
				if codeOf(err) != "redirect_refused" || strings.Contains(errors.Unwrap(err).Error(), "hush") {
					t.Errorf("got %v", err)
				}
				return
			} else if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			arrived, secrets := string(body), map[string]int{withSecrets: 2}[test.want]
			if strings.Count(arrived, "hush") != secrets || !strings.Contains(arrived, "text/event-stream") || strings.Contains(arrived, "Referer") {
				t.Errorf("want it %s, got:\n%s", test.want, arrived)
			}
		})
	}
}

func TestAReplyIsBoundedOnceDecompressed(t *testing.T) {
	const limit = 4096
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		defer compressed.Close()
		_, _ = compressed.Write(make([]byte, size))
	})
	client := n.guard(t).Client(time.Minute, limit)
	for _, size := range []int{limit, limit + 1, 1 << 20} {
		response, err := client.Get("http://public.test/" + strconv.Itoa(size))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); len(body) != limit || tooLarge != (size > limit) {
			t.Errorf("%d bytes: read %d, %v", size, len(body), err)
		}
	}
}

func TestEndlessHeadersAreRefused(t *testing.T) {
	n := newNetwork(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Padding", strings.Repeat("a", 1<<17)) })
	if err := get(n.guard(t), "http://public.test"); err == nil || !strings.Contains(err.Error(), "exceeded") {
		t.Errorf("got %v", err)
	}
}

func TestAnExchangeEndsInTime(t *testing.T) {
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/in-the-body" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	})
	for _, stalls := range []string{"/at-once", "/in-the-body"} {
		response, err := n.guard(t).Client(100*time.Millisecond, 1024).Get("http://public.test" + stalls)
		if err == nil {
			_, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", stalls, err)
		}
	}
}

func TestACallThatWasCutOffIsNotSentAgain(t *testing.T) {
	var calls atomic.Int32
	n := newNetwork(t, func(http.ResponseWriter, *http.Request) {
		if calls.Add(1) > 1 { // the first leaves a connection to reuse
			panic(http.ErrAbortHandler)
		}
	})
	client := &http.Client{Transport: n.guard(t).Transport()}
	for _, cut := range []bool{false, true} {
		response, err := client.Post("http://public.test", "application/json", strings.NewReader("{}"))
		if (err != nil) != cut {
			t.Fatalf("got %v", err)
		} else if err == nil {
			response.Body.Close()
		}
	}
	if calls.Load() != 2 {
		t.Errorf("%d calls arrived", calls.Load())
	}
}
