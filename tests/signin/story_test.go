package signin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/dewee-mcp/dewee/tests/browser"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// Nothing here is done with the gateway token, or anywhere but in the browser.
func TestInABrowserFromANewInstanceToARevokedKey(t *testing.T) {
	in := start(t, harness.Options{})
	notes := filepath.Join(t.TempDir(), "deploying.md")
	if err := os.WriteFile(notes, []byte("# Deploying\n\nRun the connection test before each release.\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	tab := browser.Open(t)

	tab.Go(printedLink(t, in, ""))
	tab.Screenshots("claim")
	tab.Fill("[name=user_id]", ann+kb.Tab+harness.Password+kb.Enter)
	tab.Shows("You own this instance now")

	tab.Press("Memory")
	tab.Shows("No documents yet")
	tab.Upload("[type=file]", notes)
	tab.Press("Upload")
	tab.Await("find", `selector => document.querySelector(selector)`, `a[href$="deploying.md"]`)

	tab.Press("Keys")
	tab.Shows("No keys yet")
	tab.Screenshots("keys-empty")
	tab.Fill("[name=name]", "Laptop"+kb.Enter)
	tab.Shows("Your new key")
	key := find(t, keyPattern, tab.Text("#secret pre"))
	// The button shows its confirmation only briefly, so an observer records the text.
	tab.Await("watch", `selector => {
		const button = document.querySelector(selector)
		new MutationObserver(() => window.said ??= button.innerText).observe(button, {childList: true})
		return true
	}`, "#secret button")
	tab.Run(chromedp.Click(chromedp.CSS("#secret button")))
	tab.Await("have seen", `text => window.said === text`, "Copied")
	tab.Press("Test this key")
	tab.Shows("The connection works")
	tab.Screenshots("key")

	// A reload lists the key, and does not make another.
	tab.Run(chromedp.Reload())
	tab.Await("count one key in", `selector => document.querySelectorAll(selector).length === 1`, "tbody tr")

	tab.Press("Traces")
	awaitRow(tab, "memory_search")
	tab.Press("memory_search")
	tab.Shows("deploying.md")

	tab.Press("Keys")
	tab.Press("Revoke Laptop")
	tab.Shows("Revoked Laptop")
	tab.Press("MCP")
	tab.Shows("Exported tools")
	tab.Screenshots("mcp-first")
	testKey(tab, key, "")
	tab.Shows("Key failed")

	tab.Press("Traces")
	awaitRow(tab, "credential_revoked")
	tab.Shows("A revoked key is still in use")
}

// awaitRow reloads the list of traces, which are written in batches, until it has the text.
func awaitRow(tab *browser.Tab, text string) {
	tab.Await("open", `path => location.pathname.endsWith(path)`, "/traces")
	tab.Await("list", `text => document.querySelector("tbody")?.innerText.includes(text) || void (window.again ??= setTimeout(() => location.reload(), 100))`, text)
}
