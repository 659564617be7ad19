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

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// Next does something that brings another page, or the same one anew, and waits until it is there.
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

// Reload loads the page again. If it answered a form, the browser sends that form again.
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
	// Otherwise the second click could fall into whatever the test does next.
	tab.Await("finish pressing", `() => !window.clickIsDue`, text)
}

// Type types into the field that has the focus.
func (tab *Tab) Type(text string) {
	tab.t.Helper()
	tab.Run(chromedp.KeyEvent(text))
}

// Value is what a field holds.
func (tab *Tab) Value(selector string) string {
	tab.t.Helper()
	return Evaluate[string](tab, "document.querySelector("+quote(selector)+").value")
}

// Holds waits until a field holds the text.
func (tab *Tab) Holds(selector, text string) {
	tab.t.Helper()
	tab.Await("find in "+selector, "text => document.querySelector("+quote(selector)+")?.value === text", text)
}

// Checked reports whether a checkbox or a radio button is on.
func (tab *Tab) Checked(selector string) bool {
	tab.t.Helper()
	return Evaluate[bool](tab, "document.querySelector("+quote(selector)+").checked")
}

// Choose picks an option of a select, by its value.
func (tab *Tab) Choose(selector, value string) {
	tab.t.Helper()
	tab.Await("choose", fmt.Sprintf(`value => {
		const field = [...document.querySelectorAll(%s)].find(e => e.checkVisibility())
		if (![...field.options].some(option => option.value === value)) return false
		field.value = value
		return setTimeout(() => ["input", "change"].forEach(name => field.dispatchEvent(new Event(name, { bubbles: true }))))
	}`, quote(selector)), value)
}

// Offline cuts the network, or brings it back.
func (tab *Tab) Offline(cut bool) {
	tab.t.Helper()
	tab.emulateNetwork(network.Conditions{Offline: cut})
}

// Latency makes every answer take a moment, as it does on a real network.
func (tab *Tab) Latency() {
	tab.t.Helper()
	tab.emulateNetwork(network.Conditions{Latency: 400})
}

func (tab *Tab) emulateNetwork(conditions network.Conditions) {
	tab.t.Helper()
	conditions.DownloadThroughput, conditions.UploadThroughput = -1, -1 // unlimited
	call(tab, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{MatchedNetworkConditions: []*network.Conditions{&conditions}})
}

// DropCookies ends the browser's session without telling the page.
func (tab *Tab) DropCookies() {
	tab.t.Helper()
	call(tab, network.ClearBrowserCookies, cdp.Empty{})
}

// NoScript keeps the pages that are loaded from now on from running their script.
// Press and Click need a timer, so send a form by typing Enter.
func (tab *Tab) NoScript() {
	tab.t.Helper()
	call(tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
}
