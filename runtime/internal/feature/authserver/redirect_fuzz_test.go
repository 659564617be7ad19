package authserver

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzRedirect(f *testing.F) {
	f.Add("http://127.0.0.1/callback", "http://127.0.0.1:5000/callback")
	f.Add("http://[::1]:1/a?b=c", "http://[::1]:2/a?b=c")
	f.Add("https://app.example/back", "https://app.example:8443/back")
	f.Add("http://localhost/", "http://localhost:1@app.example/")
	f.Add("cursor://app/back", "")
	f.Add("JavaScript:a", "JavaScript:a")
	f.Fuzz(func(t *testing.T, registered, asked string) {
		if checkRedirect(registered) != nil {
			return
		}
		chosen, err := Client{RedirectURIs: []string{registered}}.resolveRedirect(asked)
		if err != nil {
			if asked == registered {
				t.Fatal(err)
			}
			return
		}
		got, err := url.Parse(chosen)
		if err != nil || strings.ContainsAny(chosen, "\\#\" \r\n") || destination(chosen) == "" {
			t.Fatalf("a code would go to %q: %v", chosen, err)
		}
		want, _ := url.Parse(registered)
		if isLoopback(want) && got.Hostname() == want.Hostname() {
			got.Host = want.Host
		}
		if *got != *want {
			t.Fatalf("a code for %q would go to %q", registered, chosen)
		}
	})
}
