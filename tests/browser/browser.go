// Package browser drives headless Chromium as a person would. It reaches only
// loopback, and fails the test on a script error or a breach of a page's policy.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const patience = time.Minute

// Tab is a tab of a browser.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open starts a browser that lasts until the test ends. It answers yes to every question that a page asks.
func Open(t *testing.T) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.UserDataDir(harness.TempDir(t)), chromedp.StartTimeout(patience),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-back-forward-cache", true), // Back then loads the page anew, as it does for anyone who was away a few minutes
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),    // as root, it will not start otherwise
	)
	allocator, endBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(endBrowser)
	return openTab(allocator, t)
}

// NewTab opens another tab in the same browser, with the same cookies.
func (tab *Tab) NewTab() *Tab {
	tab.t.Helper()
	return openTab(tab.ctx, tab.t)
}

func openTab(parent context.Context, t *testing.T) *Tab {
	t.Helper()
	ctx, endTab := chromedp.NewContext(parent)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		endTab()
		watchers.Wait()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	messages, questions := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	watchers.Go(func() {
		for message := range messages {
			if message.IsException() || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("the browser reports: %s", message)
			}
		}
	})
	watchers.Go(func() {
		for range questions {
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // fails once the tab has ended
		}
	})
	tab := &Tab{t: t, ctx: ctx}
	tab.Emulate(Desk)
	return tab
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testenv.Missing(t, "Chromium", "install the package chromium")
	return ""
}

func run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Run takes steps for which there is no method.
func (tab *Tab) Run(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	run(tab, chromedp.Steps(steps...))
}

// Go opens a URL.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	tab.Run(chromedp.Navigate(url))
}

// URL is the address of the page.
func (tab *Tab) URL() string {
	tab.t.Helper()
	return run(tab, chromedp.Location())
}

// Await waits until the page has loaded and a JavaScript function of one string returns something true.
func (tab *Tab) Await(what, function, argument string) {
	tab.t.Helper()
	expression := fmt.Sprintf(`document.readyState === "complete" && Boolean((%s)(%s))`, function, quote(argument))
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		if done, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](expression)); done { // fails between two pages
			return
		}
	}
	tab.t.Fatalf("waited in vain to %s %q at %s, which shows:\n%s", what, argument, tab.URL(), tab.Text("body"))
}

// Shows waits until the page shows each text. Call it after whatever loads a page.
func (tab *Tab) Shows(texts ...string) {
	tab.t.Helper()
	for _, text := range texts {
		tab.Await("see", `text => document.body.innerText.includes(text)`, text)
	}
}

// Text is what the first element that a CSS selector finds shows.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return run(tab, chromedp.Text(chromedp.CSS(selector)))
}

// Click clicks the first visible element that a CSS selector finds.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.Await("click", clickFirst(`[...document.querySelectorAll(wanted)]`), selector)
}

// Press clicks the first visible button, link or summary with this text or label.
func (tab *Tab) Press(text string) {
	tab.t.Helper()
	tab.Await("press", clickFirst(pressable), text)
}

const pressable = `[...document.querySelectorAll("button, a, summary")].filter(e => [e.innerText.trim(), e.ariaLabel].includes(wanted))`

// clickFirst answers before it clicks, since the click may take the page away.
func clickFirst(candidates string) string {
	return `wanted => { const found = ` + candidates + `.find(e => e.checkVisibility()); return found && setTimeout(() => found.click()) }`
}

// Fill types into a field, in place of what it holds.
func (tab *Tab) Fill(selector, text string) {
	tab.t.Helper()
	tab.Await("fill", `selector => {
		const field = [...document.querySelectorAll(selector)].find(e => e.checkVisibility())
		return field && (field.value = "", field.focus(), true)
	}`, selector)
	tab.Type(text)
}

// Upload chooses files in a file field.
func (tab *Tab) Upload(selector string, files ...string) {
	tab.t.Helper()
	tab.Run(chromedp.SetUploadFiles(chromedp.CSS(selector), files))
}

// SignIn sends the sign-in form, from the keyboard, and waits to be elsewhere.
func (tab *Tab) SignIn(user string) {
	tab.t.Helper()
	tab.Fill("[name=user_id]", user)
	tab.Fill("[name=password]", harness.Password+"\r")
	tab.Await("leave", `path => !location.pathname.endsWith(path)`, "/sign-in")
}

// A Screen is a size and a colour scheme.
type Screen struct {
	name, scheme  string
	width, height int64
}

// The screens that every page must suit.
var (
	Desk  = Screen{"wide", "light", 1280, 800}
	Phone = Screen{"phone", "dark", 390, 844}
)

// Emulate changes the screen, and waits for the next frame, which is when the page hears of it.
func (tab *Tab) Emulate(screen Screen) {
	tab.t.Helper()
	tab.Run(chromedp.EmulateViewport(screen.width, screen.height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		return err
	}))
	run(tab, chromedp.Evaluate[float64](`new Promise(requestAnimationFrame)`, chromedp.EvalAwaitPromise))
}

// Screenshots fails the test if the page scrolls sideways on either screen. If
// DEWEE_TEST_SCREENSHOTS names a folder, it saves a picture of each there.
func (tab *Tab) Screenshots(name string) {
	tab.t.Helper()
	for _, screen := range []Screen{Phone, Desk} {
		tab.Emulate(screen)
		if over := run(tab, chromedp.Evaluate[int](`document.documentElement.scrollWidth - document.documentElement.clientWidth`)); over > 0 {
			tab.t.Errorf("%s is %d px too wide for the %s screen", name, over, screen.name)
		}
		if folder := os.Getenv("DEWEE_TEST_SCREENSHOTS"); folder != "" {
			picture := run(tab, chromedp.FullScreenshot(100))
			if err := os.WriteFile(filepath.Join(folder, name+"-"+screen.name+".png"), picture, 0o644); err != nil {
				tab.t.Fatal(err)
			}
		}
	}
}
