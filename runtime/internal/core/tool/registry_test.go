package tool

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

type echo struct {
	Action string `json:"action,omitempty"`
	Count  int    `json:"count,omitzero" minimum:"1" default:"6"`
}

func testRegistry() *Registry {
	run := func(_ context.Context, _ *Call, in echo) (echo, error) {
		if in.Count == 13 {
			panic("a secret")
		}
		return in, nil
	}
	reading := Exposure{Public: access.ToolsRead}
	var registry Registry
	registry.Add(
		New(Spec{Name: "silent"}, run),
		New(Spec{Name: "no_scope", Exposure: Exposure{Public: 0}}, run),
		New(Spec{Name: "elsewhere", Exposure: Exposure{Workflow: access.ToolsRead}}, run),
		New(Spec{Name: "plain", Exposure: reading, ReadOnly: true}, run),
		New(Spec{Name: "acts", Exposure: reading, Actions: []Action{
			{Name: "look", Exposure: reading, ReadOnly: true},
			{Name: "edit", Exposure: Exposure{Public: access.ToolsWrite}},
			{Name: "launch"},
		}}, run),
	)
	return &registry
}

func call(t *testing.T, scopes access.Scopes, name, arguments string) (string, error) {
	caller := &Call{Surface: Public}
	caller.Scopes = scopes
	result, err := testRegistry().Call(t.Context(), caller, name, jsontext.Value(arguments))
	return string(result.Structured), err
}

func TestExactlyWhatIsListedCanBeCalled(t *testing.T) {
	for scopes, want := range map[access.Scopes][]string{
		access.OperatorScopes: nil,
		access.ToolsRead:      {"plain", "acts.look"},
		access.AllScopes:      {"plain", "acts.look", "acts.edit"},
	} {
		var listed, called []string
		for _, offer := range testRegistry().List(Public, scopes) {
			if len(offer.Actions()) == 0 {
				listed = append(listed, offer.Spec().Name)
			}
			for _, action := range offer.Input().Properties["action"].Enum {
				listed = append(listed, offer.Spec().Name+"."+action.(string))
			}
		}
		for _, use := range []string{"silent", "no_scope", "elsewhere", "plain", "acts", "acts.look", "acts.edit", "acts.launch"} {
			name, action, _ := strings.Cut(use, ".")
			if _, err := call(t, scopes, name, `{"action":"`+action+`"}`); err == nil {
				called = append(called, use)
			}
		}
		if !slices.Equal(listed, want) || !slices.Equal(called, want) {
			t.Errorf("%s: listed %v, called %v, want %v", scopes, listed, called, want)
		}
	}
}

func TestNoSpellingReachesAHiddenAction(t *testing.T) {
	_, absent := call(t, access.AllScopes, "acts", `{"action":"absent"}`)
	if _, hidden := call(t, access.AllScopes, "acts", `{"action":"launch"}`); hidden == nil || hidden.Error() != absent.Error() {
		t.Errorf("hidden: %v; absent: %v", hidden, absent)
	}
	for _, arguments := range []string{
		`{"action":"look","action":"launch"}`, `{"action":"look","Action":"launch"}`, `{"action":"\u006caunch"}`,
		`{"action":"LAUNCH"}`, `{"action":" launch"}`, `{"action":["launch"]}`,
	} {
		if got, err := call(t, access.AllScopes, "acts", arguments); err == nil {
			t.Errorf("%s ran as %s", arguments, got)
		}
	}
}

func TestAnnotationsFollowWhatTheCallerMayDo(t *testing.T) {
	for scopes, want := range map[access.Scopes]bool{access.ToolsRead: true, access.ToolScopes: false} {
		if offer, err := testRegistry().Find(Public, scopes, "acts"); err != nil || offer.ReadOnly() != want {
			t.Errorf("%s: read-only is not %v (%v)", scopes, want, err)
		}
	}
}

func TestArguments(t *testing.T) {
	for arguments, want := range map[string]string{
		``:              `{}`,
		`null`:          `{}`,
		`{"count":6.0}`: `{"count":6}`,
		`{"count":6.5}`: `"count" must be a whole number; plain takes action, count`,
		`{"Count":6}`:   `"Count" is not a known field; plain takes action, count`,
		`[]`:            `the JSON value must be an object; plain takes action, count`,
	} {
		got, err := call(t, access.ToolsRead, "plain", arguments)
		if fault.Is(err, fault.KindInvalid) {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, %v; want %q", arguments, got, err, want)
		}
	}
}

func TestAToolThatWritesTakesNoMissingArgumentForAnEmptyOne(t *testing.T) {
	type note struct {
		Text string `json:"text"`
	}
	store := New(Spec{Name: "store"}, func(_ context.Context, _ *Call, in note) (note, error) { return in, nil })
	for arguments, refused := range map[string]bool{`{}`: true, `{"text":null}`: true, `{"text":""}`: false} {
		_, err := store.handle(t.Context(), &Call{}, jsontext.Value(arguments))
		if named := err != nil && err.Error() == `"text" is missing; store takes text`; named != refused || !refused && err != nil {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

func TestAPanicIsAnErrorThatTheCallerIsNotShown(t *testing.T) {
	_, err := call(t, access.ToolsRead, "plain", `{"count":13}`)
	if _, shown := err.(*fault.Error); err == nil || shown { //nolint:errorlint // nothing wraps it
		t.Errorf("got %#v", err)
	}
}
