package llm

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
)

func body(status int, text string) modeltest.Reply {
	return modeltest.Reply{Status: status, Body: text}
}

// finishingWith is a stream that sends some text and then ends normally, with the given finish reason.
func finishingWith(said, reason string) modeltest.Reply {
	return body(200, `data: {"choices":[{"delta":{"content":"`+said+`"},"finish_reason":"`+reason+`"}]}`+"\n\ndata: [DONE]\n\n")
}

func TestEachFailureFallsBack(t *testing.T) {
	shared := newWorkspace(t)
	for i, c := range []struct {
		reply modeltest.Reply
		code  string
		cools bool
	}{
		{modeltest.Refuse(401, "invalid_request_error", "Incorrect API key provided: "+testKey), CodeAuthentication, true},
		{body(400, `[{"error": {"code": 400, "message": "API key not valid."}}]`), CodeAuthentication, true},
		{body(429, `{"error": {"message": "Over quota", "code": "insufficient_quota"}}`), CodeUsageLimit, true},
		{body(402, ``), CodeUsageLimit, true},
		{modeltest.Refuse(429, "tokens", "Slow down, or see your billing page"), CodeRateLimit, true},
		{body(200, `data: {"error": {"code": 429, "message": "later"}}`), CodeRateLimit, true},
		{body(503, `<html>down</html>`), CodeOverloaded, true},
		{body(504, ``), CodeTimeout, true},
		{body(404, `{"error": "no such model"}`), CodeUnknownModel, true},
		{body(403, `{"error": {"code": "model_not_found"}}`), CodeUnknownModel, true},
		{modeltest.Reply{Cut: true}, CodeUnreachable, true},
		{modeltest.Reply{Text: []string{"\n\n"}, Cut: true}, CodeUnreachable, true},
		{modeltest.Refuse(400, "invalid_request_error", "Unknown parameter: timeout"), CodeRefused, false},
		{modeltest.Refuse(403, "", "Your input was flagged"), CodeRefused, false},
		{body(200, `<html>a login page</html>`), CodeBadOutput, false},
		{body(200, `data: {"choices": [`), CodeBadOutput, false},
		{body(200, "data: "+strings.Repeat("a", 9<<20)), CodeBadOutput, false},
		{modeltest.Say(), CodeBadOutput, false},
		{finishingWith("", "insufficient_system_resource"), CodeOverloaded, true},
		{body(200, `data: {"choices":[{"finish_reason":"error","error":{"code":429,"message":"later"}}]}`), CodeRateLimit, true},
	} {
		t.Run(c.code, func(t *testing.T) {
			w := shared.neighbor("w" + strings.Repeat("i", i))
			w.scripted("one", c.reply)
			w.scripted("two", modeltest.Say("hi"))
			first := w.turn()
			first.want(t, "hi", c.code, "ok")
			if told := first.attempts[0].Err.Message; strings.Contains(told, testKey) || !strings.HasPrefix(told, "one/m ") || len(told) > 600 {
				t.Errorf("the error is %q", told)
			}
			if c.cools {
				c.code = CodeCoolingDown
			}
			w.turn().want(t, "hi", c.code, "ok")
		})
	}
}

func TestNoFallbackAfterTextOrASideEffect(t *testing.T) {
	down := body(503, "")
	for name, c := range map[string]struct {
		replies []modeltest.Reply
		text    string
		codes   []string
	}{
		"text":                 {[]modeltest.Reply{{Text: []string{"Half"}, Cut: true}}, "Half", []string{CodeUnreachable}},
		"no end":               {[]modeltest.Reply{body(200, `data: {"choices":[{"delta":{"content":"Half"}}]}`)}, "Half", []string{CodeUnreachable}},
		"token limit":          {[]modeltest.Reply{body(200, `data: {"choices":[{"delta":{"content":"Half"},"finish_reason":"length"}]}`)}, "Half", []string{CodeOutputTooLong}},
		"aborted":              {[]modeltest.Reply{finishingWith("Half", "abort")}, "Half", []string{CodeFailed}},
		"no capacity":          {[]modeltest.Reply{finishingWith("Half", "insufficient_system_resource")}, "Half", []string{CodeOverloaded}},
		"filtered":             {[]modeltest.Reply{finishingWith("Half", "content_filter: RECITATION")}, "Half", []string{CodeRefused}},
		"broken call":          {[]modeltest.Reply{finishingWith("Half", "function_call_filter: MALFORMED_FUNCTION_CALL")}, "Half", []string{CodeBadOutput}},
		"another good end":     {[]modeltest.Reply{finishingWith("Whole", "eos")}, "Whole", []string{"ok"}},
		"silent after a read":  {[]modeltest.Reply{modeltest.Use("read", "{}"), modeltest.Say()}, "hi", []string{CodeBadOutput, "ok"}},
		"silent after a write": {[]modeltest.Reply{modeltest.Use("write", "{}"), modeltest.Say()}, "", []string{"ok"}},
		"side effect":          {[]modeltest.Reply{modeltest.Use("write", "{}"), down}, "", []string{CodeOverloaded}},
		"only a read":          {[]modeltest.Reply{modeltest.Use("read", "{}"), down}, "hi", []string{CodeOverloaded, "ok"}},
		"for ever":             {[]modeltest.Reply{modeltest.Use("read", "{}")}, "", []string{CodeTooManyToolCalls}},
		"endless reasoning": {[]modeltest.Reply{body(200, `data: {"choices":[{"delta":{"reasoning_content":"`+strings.Repeat("a", 1<<20)+
			`","tool_calls":[{"id":"1","function":{"name":"read"}}]},"finish_reason":"tool_calls"}]}`)}, "", []string{CodeOutputTooLong}},
		"empty choices": {[]modeltest.Reply{body(200, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}`+strings.Repeat(",{}", 1<<20)+`]}`)}, "hi", []string{CodeBadOutput, "ok"}},
		"a flood":       {[]modeltest.Reply{modeltest.Say("a", strings.Repeat("a", maxOutputBytes))}, "a", []string{CodeOutputTooLong}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.scripted("one", c.replies...)
			w.scripted("two", modeltest.Say("hi"))
			got := w.turn()
			got.want(t, c.text, c.codes...)
			if last := got.attempts[len(got.attempts)-1]; last.Text != c.text || len(got.calls) > maxToolCalls {
				t.Errorf("the attempt kept %q, after %d calls", last.Text, len(got.calls))
			}
		})
	}
}

func TestRetryAfterIsHonouredPerTenant(t *testing.T) {
	w := newWorkspace(t)
	model := w.scripted("one", body(429, "").With("Retry-After", "600"), modeltest.Say("hi"))
	w.turn().want(t, "", CodeRateLimit)
	again := w.turn()
	again.want(t, "", CodeCoolingDown)
	faulttest.WantCode(t, again.err, CodeRateLimit, "for another")

	other := w.neighbor("other")
	other.add(Definition{Name: "one", BaseURL: model.BaseURL, APIKey: testKey})
	other.turn().want(t, "hi", "ok")
	w.turn().want(t, "", CodeCoolingDown)

	m := assert.Must(assert.Must(w.loadConfig(t.Context(), w.db, w.admin.TenantID, "")).resolve("one/m"))
	for wait, want := range map[time.Duration]bool{5 * time.Minute: true, 10 * time.Minute: false} {
		if _, cooling := w.cooldowns.find(m, time.Now().Add(wait)); cooling != want {
			t.Errorf("after %s, cooling is %t", wait, cooling)
		}
	}
	assert.Must(w.Update(t.Context(), w.admin, "one", Change{APIKey: new("another")}))
	w.turn().want(t, "hi", "ok")
}

func TestRetryAfterForms(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "NaN": 0, "0": 1, "1.5": 1500 * time.Millisecond, "1e99": maxRetryAfter,
		now.Add(time.Minute).Format(http.TimeFormat): time.Minute,
	} {
		if got := parseRetryAfter(header, now); got != want {
			t.Errorf("%q gives %s, want %s", header, got, want)
		}
	}
}

func TestACoolingModelIsTheLastResort(t *testing.T) {
	w := newWorkspace(t)
	w.scripted("one", body(503, ""), modeltest.Say("hi"))
	w.scripted("two", body(401, ""))
	first := w.turn()
	faulttest.WantCode(t, first.err, CodeAuthentication, "one/m is overloaded or down; two/m did not accept")
	w.turn().want(t, "hi", CodeCoolingDown, CodeCoolingDown, "ok")
	w.turn().want(t, "hi", CodeCoolingDown, "ok")
}

func TestToolLoop(t *testing.T) {
	w := newWorkspace(t)
	calls := []modeltest.Call{{Name: "read", Arguments: `{"q":"né"}`}, {Name: "write"}, {Name: "read", Arguments: `{"q":`}}
	model := w.scripted("one", modeltest.Reply{Text: []string{"Looking."}, Calls: calls}, modeltest.Say("Found", " it\x00."))
	got := w.turn()
	got.want(t, "Looking.\n\nFound it.", "ok")
	asked := model.Requests()[1]
	if len(got.deltas) != 3 || !slices.Equal(got.calls, []string{`read{"q":"né"}`, "write{}"}) || got.attempts[0].OutputTokens != 2*modeltest.OutputTokens {
		t.Errorf("got %+v", got)
	}
	if !slices.Equal(asked.Tools, []string{"read", "write"}) || len(asked.Results) != 3 || asked.Results[1] != "result of write" || !strings.Contains(asked.Results[2], "not a JSON object") {
		t.Errorf("the model was asked %+v", asked)
	}
}

func TestServersThatBendTheProtocol(t *testing.T) {
	const want = `{"role":"assistant","content":"","tool_calls":[` +
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{}"},"extra_content":{"s":1}},` +
		`{"id":"b","type":"function","function":{"name":"write","arguments":"{}"}}],"reasoning_content":"hm"}`
	calls := func(list string) string { return `data:{"choices":[{"delta":{"tool_calls":[` + list + "]}}]}\r\n\r\n" }
	const (
		thought = ": keep-alive\n\ndata: {\"choices\":[{\"delta\":{\"content\":null,\"reasoning_content\":\"hm\"}}],\"usage\":null,\"error\":null}\n\n"
		a, b    = `"id":"a","function":{"name":"read","arguments":"{}"}`, `"id":"b","function":{"name":"write","arguments":"{}"}`
		extra   = `"extra_content":{"s":1}`
	)
	for name, c := range map[string]struct{ contentType, body string }{
		"no index":   {"", thought + calls("{"+a+"}") + calls("{"+extra+"}") + calls("{"+b+"}") + "data: [DONE]"},
		"same index": {"", thought + calls(`{"index":0,`+a+","+extra+"}") + calls(`{"index":0,`+b+"}") + `data: {"choices":[{"finish_reason":"stop"}]}`},
		"no stream":  {"application/json", "{\n" + `"choices":[{"message":{"reasoning_content":"hm","tool_calls":[{` + a + "," + extra + "},{" + b + "}]}}]}"},
	} {
		reply := replyBuilder{attemptState: &attemptState{}}
		if err := reply.read(strings.NewReader(c.body), c.contentType); err != nil || encode(reply.message()) != want {
			t.Errorf("%s: got %s, %v", name, encode(reply.message()), err)
		}
	}
}

// buildReply returns the reply assembled from these deltas.
func buildReply(t *testing.T, deltas ...string) chatMessage {
	t.Helper()
	reply := replyBuilder{attemptState: &attemptState{}}
	for _, delta := range deltas {
		if err := reply.addChunk([]byte(`{"choices":[{"delta":` + delta + `}]}`)); err != nil {
			t.Fatal(err)
		}
	}
	return reply.message()
}

func TestCallsWithoutIDsStayApart(t *testing.T) {
	part := func(arguments string) string {
		return `{"tool_calls":[{"index":0,"id":"","function":{"name":"read","arguments":` + encode(arguments) + `}}]}`
	}
	calls := buildReply(t, part(`{"q":`), part(`{"r":1}}`), part(""), part(`{"q":2}`)).ToolCalls
	if len(calls) != 2 || calls[0].Function.Arguments != `{"q":{"r":1}}` || calls[1].Function.Arguments != `{"q":2}` || calls[0].ID == calls[1].ID {
		t.Errorf("got %s", encode(calls))
	}
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	const sealed = `{"type":"reasoning.encrypted","index":0,"id":"a","format":"f","data":"xyz"}`
	piece := func(members string) string {
		return `{"reasoning_details":[{"type":"reasoning.text","index":0,` + members + `}]}`
	}
	for want, deltas := range map[string][]string{
		``:                        {`{"reasoning_content":null}`},
		`,"reasoning_content":""`: {`{"reasoning_content":""}`},
		`,"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let me see","signature":"s"},` + sealed + "," + sealed + `]`: {
			piece(`"text":"Let me","signature":null`), piece(`"text":" see"`), piece(`"signature":"s"`), `{"reasoning_details":[` + sealed + "," + sealed + `]}`,
		},
	} {
		if got := encode(buildReply(t, deltas...)); got != `{"role":"assistant","content":""`+want+"}" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSilenceAndCancellation(t *testing.T) {
	w := newWorkspace(t)
	w.scripted("one", modeltest.Reply{Text: []string{"Half"}, Wait: make(chan struct{})})
	ctx, cancel := context.WithCancelCause(t.Context())
	left := errors.New("the user left")
	got := w.turnUntil(ctx, func(r *Request) { r.OnText = func(string) { cancel(left) } })
	if got.want(t, "Half", CodeStopped); !errors.Is(got.err, left) {
		t.Errorf("got %v", got.err)
	}

	w.options.IdleTimeout = 300 * time.Millisecond
	got = w.turn()
	if faulttest.WantCode(t, got.err, CodeTimeout, "sent nothing"); len(got.attempts) != 1 {
		t.Error("a cancelled turn started a cooldown")
	}
}

func TestTrial(t *testing.T) {
	w := newWorkspace(t)
	model := w.scripted("one", body(401, "").With("Retry-After", "600"), modeltest.Say("OK"))
	if got := assert.Must(w.Test(t.Context(), w.admin, "one", TestRequest{Model: "other"})); got.Success || got.Code != CodeAuthentication || got.Model != "one/other" {
		t.Errorf("got %+v", got)
	}
	w.turn().want(t, "", CodeCoolingDown)
	if got := assert.Must(w.Test(t.Context(), w.admin, "one", TestRequest{})); !got.Success || got.Model != "one/m" || len(model.Requests()[1].Tools) > 0 {
		t.Errorf("got %+v", got)
	}
	w.turn().want(t, "OK", "ok")
}
