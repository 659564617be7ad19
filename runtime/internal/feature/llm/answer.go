package llm

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

var errNoModel = fault.New(fault.KindConflict, CodeNoModel,
	"no model is set up for this agent: add a provider with `dewee providers add`, then choose a model with `dewee providers default PROVIDER/MODEL`")

// Answer asks the agent's models in order until one answers, and returns all
// the text that was streamed, even with an error. If ctx ends, the error is its cause.
func (s *Service) Answer(ctx context.Context, r Request) (string, error) {
	set, err := s.readSetup(ctx, s.db, r.TenantID, r.AgentID)
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	r.Guidance = strings.TrimSpace(r.Guidance + "\n\n" + set.Instructions)
	models, told, err := s.lineUp(set, r.OnAttempt)
	if err != nil {
		return "", err
	}
	for _, m := range models {
		attempt, failed := s.ask(ctx, m, r)
		r.OnAttempt(attempt)
		switch {
		case failed == nil:
			return attempt.Text, nil
		case ctx.Err() != nil:
			return attempt.Text, context.Cause(ctx)
		case attempt.Text != "" || failed.final() || r.Acted():
			return attempt.Text, attempt.Err
		}
		told = append(told, attempt.Err)
	}
	return "", joined(told)
}

// lineUp orders the models to ask. One that is cooling down goes to the end of
// the line, since a guess is no reason to fail a turn. If its provider named the
// time to wait it is left out, and the reason is among those returned.
func (s *Service) lineUp(set setup, report func(Attempt)) (ready []model, leftOut []*fault.Error, err error) {
	labels := set.Models
	if len(labels) == 0 {
		labels = set.Defaults
	}
	if len(labels) == 0 {
		return nil, nil, errNoModel
	}
	var lastResort []model
	now := time.Now()
	for _, label := range labels {
		m, err := set.model(label)
		if err != nil { // a provider in use cannot be deleted, so this was the CLI with no key
			leftOut = append(leftOut, fail(CodeCLIUnavailable, claudeIsOff).fault(label))
			continue
		}
		cooling, ok := s.cooldowns.find(m, now)
		if !ok {
			ready = append(ready, m)
			continue
		}
		why := fail(CodeCoolingDown, "is cooling down after %s, for another %s", cooling.code, cooling.until.Sub(now).Truncate(time.Second)+time.Second)
		report(Attempt{Model: label, Start: now, End: now, Err: why.fault(label)})
		if cooling.demanded {
			why.code = cooling.code
			leftOut = append(leftOut, why.fault(label))
		} else {
			lastResort = append(lastResort, m)
		}
	}
	return append(ready, lastResort...), leftOut, nil
}

// joined tells of every failure, under the code of the last.
func joined(failures []*fault.Error) error {
	messages := make([]string, len(failures))
	for i, failed := range failures {
		messages[i] = failed.Message
	}
	return fault.New(fault.KindUnavailable, failures[len(failures)-1].Code, "%s", strings.Join(messages, "; "))
}

// ask makes one attempt, and starts or ends the model's cooldown.
func (s *Service) ask(ctx context.Context, m model, r Request) (Attempt, *failure) {
	a := &asking{Request: r, model: m, attempt: Attempt{Model: m.label, Start: time.Now()}}
	var err error
	switch a.key, err = s.open(m.stored); {
	case err != nil:
		err = fail(CodeAuthentication, "has a stored key that cannot be opened; give it again")
	case m.Type == TypeClaudeCLI:
		err = s.askClaude(ctx, a)
	default:
		err = s.askOpenAI(ctx, a)
	}
	if err == nil && a.said.Len() == 0 && !r.Acted() { // a deed may speak for itself
		err = fail(CodeBadOutput, "gave an empty answer")
	}
	a.attempt.End, a.attempt.Text = time.Now(), a.said.String()
	if err == nil {
		s.cooldowns.end(m, a.attempt.Start)
		return a.attempt, nil
	}

	failed, known := errors.AsType[*failure](err)
	switch {
	case ctx.Err() != nil:
		failed = fail(CodeStopped, "was stopped, since the turn ended")
	case !known:
		failed = fail(CodeFailed, "failed").quoting(err.Error())
	}
	s.cooldowns.start(m, failed, a.attempt.End)
	a.attempt.Err = failed.masking(append(a.bridgeSecrets, a.key)).fault(m.label)
	return a.attempt, failed
}

// asking is an attempt under way. It holds the limits that all providers share.
type asking struct {
	Request

	model         model
	key           string
	bridgeSecrets []string

	attempt   Attempt
	said      strings.Builder
	toolCalls int
	// unspokenBytes are of reasoning and tool calls, which go back to the model with each later request.
	unspokenBytes int
	paused        bool // for a tool, since the last text
}

var errTooLong = fail(CodeOutputTooLong, "wrote more than %d MiB", maxOutputBytes>>20)

// say streams text. What follows a tool call starts a new paragraph.
func (a *asking) say(delta string) error {
	if a.said.Len() == 0 { // blank lines before a tool call or a failure must not rule out a fallback
		delta = strings.TrimLeft(delta, " \r\n")
	}
	if delta = text.Clip(delta, len(delta)); delta == "" {
		return nil
	}
	if a.paused && a.said.Len() > 0 {
		delta = "\n\n" + delta
	}
	if a.said.Len()+len(delta) > maxOutputBytes {
		return errTooLong
	}
	a.paused = false
	a.said.WriteString(delta)
	a.OnText(delta)
	return nil
}

// countCall is told of each tool call that the model asks for.
func (a *asking) countCall() error {
	a.paused = true
	if a.toolCalls++; a.toolCalls > maxToolCalls {
		return fail(CodeTooManyToolCalls, "called tools %d times and still had no answer", maxToolCalls)
	}
	return nil
}
