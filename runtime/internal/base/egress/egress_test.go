package egress_test

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

func TestNoSpellingOfAPrivateAddressIsDialled(t *testing.T) {
	n := newNetwork(t, answerOK)
	guard := n.guard(t)
	for _, address := range []string{
		"127.0.0.1", "127.255.255.254", "0.0.0.0", "10.1.2.3", "172.16.0.1", "172.31.255.255", "192.168.1.1",
		"169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192", "198.18.0.1", "224.0.0.1", "255.255.255.255",
		"::", "::1", "fe80::1", "fc00::1", "fd00:ec2::254", "fec0::1", "ff02::1",
		// IPv4 inside IPv6: mapped, compatible, translated, NAT64, 6to4 and Teredo.
		"::ffff:127.0.0.1", "::ffff:a9fe:a9fe", "0:0:0:0:0:ffff:10.0.0.1", "::127.0.0.1", "::ffff:0:10.0.0.1",
		"64:ff9b::a9fe:a9fe", "64:ff9b:1::a00:1", "2002:7f00:1::", "2001:0:4136:e378:8000:63bf:80ff:fffe",
	} {
		n.point("named.test", address)
		for _, url := range []string{"http://" + net.JoinHostPort(address, "80") + "/", "https://named.test/"} {
			if checked, fetched := guard.CheckURL(t.Context(), url), get(guard, url); codeOf(checked) != egress.CodeRefused || codeOf(fetched) != egress.CodeRefused {
				t.Errorf("%s as %s: checked %v; fetched %v", address, url, checked, fetched)
			}
		}
	}
	for _, host := range []string{"2130706433", "0x7f000001", "0x7f.1", "127.1", "0177.0.0.1", "127.0.0.1.", "１２７.０.０.１", "[fe80::1%25eth0]", "[2606:4700::1%25eth0]", "PRIVATE.test."} {
		n.point(host, public) // even if a resolver returned a public address for the name
		url := "http://" + host + "/"
		if checked, fetched := guard.CheckURL(t.Context(), url), get(guard, url); !fault.Is(checked, fault.KindInvalid) || !fault.Is(fetched, fault.KindInvalid) {
			t.Errorf("%s: checked %v; fetched %v", host, checked, fetched)
		}
	}
	n.wantDialled(t)
}

func TestPublicAddressesAreDialled(t *testing.T) {
	n := newNetwork(t, answerOK)
	guard := n.guard(t)
	for _, address := range []string{public, "172.15.255.255", "172.32.0.1", "100.128.0.1", "2606:4700::1", "::ffff:" + public, "64:ff9b::" + public} {
		n.point("named.test", address)
		if checked, fetched := guard.CheckURL(t.Context(), "http://named.test:81"), get(guard, "http://named.test:81"); checked != nil || fetched != nil {
			t.Errorf("%s: checked %v; fetched %v", address, checked, fetched)
		}
		n.wantDialled(t, netip.AddrPortFrom(netip.MustParseAddr(address).Unmap(), 81).String())
	}
}

func TestCheckURL(t *testing.T) {
	n := newNetwork(t, answerOK)
	guard := n.guard(t, "db.internal")
	for url, want := range map[string]string{
		"https://not-yet.test/mcp":    "",
		"http://db.internal/":         "",
		"http://localhost:3000/":      "GOCLAW_MCP_ALLOWED_HOSTS",
		"http://app.localhost/":       "GOCLAW_MCP_ALLOWED_HOSTS",
		"http://cache.internal/":      "GOCLAW_MCP_ALLOWED_HOSTS",
		"":                            "http://",
		"public.test/mcp":             "http://",
		"file:///notes.txt":           "http://",
		"ftp://public.test/":          "http://",
		"http:///mcp":                 "name a host",
		"http://public.test:0/":       "port",
		"http://public.test:65536/":   "port",
		"https://a:hush@public.test/": "password",
	} {
		switch err := guard.CheckURL(t.Context(), url); {
		case want == "" && err == nil:
		case want == "" || !fault.Is(err, fault.KindInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush"):
			t.Errorf("%q: got %v, want %q", url, err, want)
		}
	}
	n.wantDialled(t)
}

func TestANameThatChangesItsAnswerIsCheckedAgain(t *testing.T) {
	n := newNetwork(t, answerOK)
	guard := n.guard(t)
	if checked, fetched := guard.CheckURL(t.Context(), "http://public.test"), get(guard, "http://public.test"); checked != nil || fetched != nil {
		t.Fatal(checked, fetched)
	}
	n.point("public.test", "169.254.169.254")
	if err := get(guard, "http://public.test"); codeOf(err) != egress.CodeRefused {
		t.Errorf("got %v", err)
	}
	n.wantDialled(t, public+":80")
}

func TestOnlyThePermittedAddressesOfANameAreTried(t *testing.T) {
	n := newNetwork(t, answerOK)
	n.point("mixed.test", "127.0.0.1", "2606:4700::1", "2606:4700::2", "10.0.0.1", public)
	n.down = []string{"[2606:4700::1]:80"}
	if err := get(n.guard(t), "http://mixed.test"); err != nil {
		t.Error(err)
	}
	n.wantDialled(t, "[2606:4700::1]:80", public+":80")
}

func TestFailuresDoNotMapTheNetwork(t *testing.T) {
	guard := newNetwork(t, answerOK).guard(t)
	for _, url := range []string{"http://private.test", "http://absent.test"} {
		if err := get(guard, url); err == nil || strings.Contains(err.Error(), "10.0.0.") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestAllowedHosts(t *testing.T) {
	n := newNetwork(t, answerOK)
	n.point("sub.private.test", "10.0.0.8")
	for _, test := range []struct{ entry, allows, refuses string }{
		{"Private.Test.", "private.test:9", "sub.private.test"},
		{"private.test", "PRIVATE.test.", "10.0.0.7"},
		{"private.test:8080", "private.test:8080", "private.test:5432"},
		{"10.0.0.7", "private.test", "10.0.0.8"},
		{"10.0.0.7", "[::ffff:10.0.0.7]", "[::10.0.0.7]"},
		{"::ffff:10.0.0.7", "10.0.0.7", "10.0.0.8"},
		{"10.0.0.7:80", "10.0.0.7", "10.0.0.7:81"},
		{"10.1.2.3/8", "sub.private.test", "192.168.0.1"},
		{"10.0.0.0/8:8080", "10.9.9.9:8080", "10.9.9.9"},
		{"[fd00::1]:80", "[fd00::1]", "[fd00::2]"},
		{"fd00::/8", "[fd12::1]", "[fe80::1]"},
	} {
		if err := egress.CheckAllowedHosts([]string{test.entry}); err != nil {
			t.Errorf("%s: %v", test.entry, err)
		}
		guard := n.guard(t, test.entry)
		for host, want := range map[string]string{test.allows: "", test.refuses: egress.CodeRefused} {
			if checked, fetched := guard.CheckURL(t.Context(), "http://"+host), get(guard, "http://"+host); codeOf(checked) != want || codeOf(fetched) != want {
				t.Errorf("%s under %s: checked %v; fetched %v", host, test.entry, checked, fetched)
			}
		}
	}
}

func TestAnEntryThatIsNotUnderstoodAllowsNothing(t *testing.T) {
	n := newNetwork(t, answerOK)
	for _, entry := range []string{"", "*", "*.test", "http://private.test", "private.test/mcp", "private.test:0", "private.test:http", "10.0.0.0/33", "10.7", "fe80::1%eth0", "::ffff:10.0.0.0/104"} {
		if err := egress.CheckAllowedHosts([]string{"a.test", entry}); err == nil || !strings.Contains(err.Error(), "entry 2") {
			t.Errorf("%q: got %v", entry, err)
		}
		if err := get(n.guard(t, entry), "http://private.test"); codeOf(err) != egress.CodeRefused {
			t.Errorf("%q: got %v", entry, err)
		}
	}
	n.wantDialled(t)
}

func TestNoProxyFromTheEnvironmentIsUsed(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://other.test:3128")
	n := newNetwork(t, answerOK)
	if err := get(n.guard(t), "http://private.test"); codeOf(err) != egress.CodeRefused {
		t.Errorf("got %v", err)
	}
	n.wantDialled(t)
}
