package browser

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// Evaluate returns the value of a JavaScript expression.
func Evaluate[Value any](tab *Tab, expression string) Value {
	tab.t.Helper()
	return run(tab, chromedp.Evaluate[Value](expression))
}

func call[Params, Result any](tab *Tab, command cdp.Command[Params, Result], params Params) {
	tab.t.Helper()
	tab.Run(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, command, params)
		return err
	}))
}

func jsString(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// Next runs step, which must load or reload a page, and waits until that page has loaded.
func (tab *Tab) Next(step func()) {
	tab.t.Helper()
	Evaluate[bool](tab, `(window.previousBody = document.body, addEventListener("pagehide", () => delete window.previousBody), true)`)
	step()
	tab.Await("get", `() => document.body !== window.previousBody`, "the next page")
}

// Back presses the browser's Back button.
func (tab *Tab) Back() {
	tab.t.Helper()
	tab.Next(func() { Evaluate[int](tab, `setTimeout(() => history.back())`) })
}

// Reload reloads the page. If the page was the response to a form, the browser submits it again.
func (tab *Tab) Reload() {
	tab.t.Helper()
	tab.Run(chromedp.Reload())
}

// DoublePress is Press with a double click.
func (tab *Tab) DoublePress(text string) {
	tab.t.Helper()
	tab.Await("press twice", `wanted => {
		const found = `+pressable+`.find(e => e.checkVisibility())
		const again = () => { window.clickIsDue = false; found.click() }
		return (window.clickIsDue = !!found) && setTimeout(() => { found.click(); setTimeout(again, 150) })
	}`, text)
	// Wait, or the second click could land during the test's next step.
	tab.Await("finish pressing", `() => !window.clickIsDue`, text)
}

// Type types into the field that has the focus.
func (tab *Tab) Type(text string) {
	tab.t.Helper()
	tab.Run(chromedp.KeyEvent(text))
}

// Value returns a field's value.
func (tab *Tab) Value(selector string) string {
	tab.t.Helper()
	return Evaluate[string](tab, "document.querySelector("+jsString(selector)+").value")
}

// Holds waits until a field's value is text.
func (tab *Tab) Holds(selector, text string) {
	tab.t.Helper()
	tab.Await("find in "+selector, "text => document.querySelector("+jsString(selector)+")?.value === text", text)
}

// Checked reports whether a checkbox or a radio button is on.
func (tab *Tab) Checked(selector string) bool {
	tab.t.Helper()
	return Evaluate[bool](tab, "document.querySelector("+jsString(selector)+").checked")
}

// Choose picks an option of a select, by its value.
func (tab *Tab) Choose(selector, value string) {
	tab.t.Helper()
	tab.Await("choose", fmt.Sprintf(`value => {
		const field = [...document.querySelectorAll(%s)].find(e => e.checkVisibility())
		if (![...field.options].some(option => option.value === value)) return false
		field.value = value
		return setTimeout(() => ["input", "change"].forEach(name => field.dispatchEvent(new Event(name, { bubbles: true }))))
	}`, jsString(selector)), value)
}

// Offline turns the emulated loss of the network on or off.
func (tab *Tab) Offline(offline bool) {
	tab.t.Helper()
	tab.emulateNetwork(network.Conditions{Offline: offline})
}

// Latency delays every response by 400 ms, as a slow network would.
func (tab *Tab) Latency() {
	tab.t.Helper()
	tab.emulateNetwork(network.Conditions{Latency: 400})
}

func (tab *Tab) emulateNetwork(conditions network.Conditions) {
	tab.t.Helper()
	conditions.DownloadThroughput, conditions.UploadThroughput = -1, -1 // unlimited
	call(tab, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{MatchedNetworkConditions: []*network.Conditions{&conditions}})
}

// DropCookies deletes the browser's cookies, which signs the user out without the page knowing.
func (tab *Tab) DropCookies() {
	tab.t.Helper()
	call(tab, network.ClearBrowserCookies, cdp.Empty{})
}

// NoScript disables JavaScript in the pages that are loaded afterwards. Press and Click need a
// JavaScript timer, so submit a form by typing Enter instead.
func (tab *Tab) NoScript() {
	tab.t.Helper()
	call(tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
}
