package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

var (
	errLongMessage = fault.TooLarge("the message is larger than %d KiB", chat.MaxMessageBytes>>10)
	errCutOff      = errors.New("the connection closed before the answer ended")
)

// A chatCommand is one conversation at the command line.
type chatCommand struct {
	*invocation

	client    *client
	agent     string
	sessionID string
	midLine   bool // the last thing printed did not end its line
}

func (in *invocation) chatWithAgent() *cobra.Command {
	var message *string
	var sessionID string
	var resume bool
	cmd := in.verb("chat [AGENT]", "Talk with an agent, a message on each line", func(ctx context.Context, c *client, args []string) error {
		talk := &chatCommand{invocation: in, client: c, agent: cmp.Or(nameFromEither(args, ""), access.Default), sessionID: sessionID}
		if resume {
			if err := talk.findLast(ctx); err != nil {
				return err
			}
		}
		defer talk.sayHowToGoOn()
		if message == nil {
			return talk.converse(ctx)
		}
		return talk.askOnce(ctx, *message)
	})
	cmd.Flags().FuncP("message", "m", "send this one `text`, and exit; - reads it from standard input", func(typed string) error { message = &typed; return nil })
	cmd.Flags().StringVar(&sessionID, "session", "", "continue the conversation with this `id`")
	cmd.Flags().BoolVarP(&resume, "continue", "c", false, "continue your last conversation with the agent")
	cmd.MarkFlagsMutuallyExclusive("session", "continue")
	return cmd
}

func (c *chatCommand) findLast(ctx context.Context) error {
	list, err := call[chat.List](ctx, c.client, http.MethodGet, withQuery(route("conversations"), map[string]string{"agent": c.agent}), nil)
	if err != nil {
		return err
	}
	for _, found := range list.Conversations {
		if found.Channel != trace.ChannelWorkflow {
			c.sessionID = found.ID
			return nil
		}
	}
	return fault.NotFound("you have no recent conversation with the agent %q to continue", c.agent)
}

func (c *chatCommand) sayHowToGoOn() {
	if c.sessionID != "" && !c.json && isTerminal(c.Stderr) {
		c.say("To go on: dewee agent chat %s --session %s", c.agent, c.sessionID)
	}
}

func (c *chatCommand) askOnce(ctx context.Context, message string) error {
	if message == "-" {
		const room = 4 * chat.MaxMessageBytes // for UTF-16 and CRLF; the server has the last word
		piped, err := io.ReadAll(io.LimitReader(c.Stdin, room+1))
		if err != nil {
			return err
		}
		if len(piped) > room {
			return errLongMessage
		}
		if message, err = text.Decode("standard input", piped); err != nil {
			return err
		}
	}
	return c.ask(ctx, message)
}

// converse takes a turn for each line. At a terminal it goes on after a turn that fails.
func (c *chatCommand) converse(ctx context.Context) error {
	atTerminal := isTerminal(c.Stdin)
	if atTerminal {
		c.say("Talking with %s. /new begins another conversation; /exit or Ctrl-D ends.", c.agent)
	}
	lines := bufio.NewScanner(c.Stdin)
	lines.Buffer(nil, 2*chat.MaxMessageBytes)
	for {
		if atTerminal {
			fmt.Fprint(c.Stderr, "\n> ")
		}
		line, err := nextLine(ctx, lines)
		switch {
		case errors.Is(err, io.EOF), line == "/exit", line == "/quit":
			return nil
		case err != nil:
			return err
		case line == "/new":
			c.sessionID = ""
		case line != "":
			err = c.ask(ctx, line)
		}
		if err != nil && (!atTerminal || ctx.Err() != nil) {
			return err
		} else if err != nil {
			c.say("dewee: %v", err)
		}
	}
}

func nextLine(ctx context.Context, lines *bufio.Scanner) (string, error) {
	more, err := awaitInput(ctx, func() (bool, error) { return lines.Scan(), lines.Err() })
	if errors.Is(err, bufio.ErrTooLong) {
		return "", errLongMessage
	} else if !more {
		return "", cmp.Or(err, io.EOF)
	}
	line, err := text.Normalize("the line", lines.Text())
	if err != nil {
		return "", fault.Invalid("%v; send a file as one message with -m -", err)
	}
	return strings.TrimSpace(line), nil
}

// ask takes one turn, and prints the answer as it arrives.
func (c *chatCommand) ask(ctx context.Context, message string) error {
	question, err := json.Marshal(chat.Question{Message: message, SessionID: c.sessionID})
	if err != nil {
		return fault.Invalid("the message is not valid UTF-8")
	}
	stream, err := c.client.stream(ctx, route("agents", c.agent, "turns"), question)
	if err != nil {
		return err
	}
	defer stream.Close()
	err = c.listen(stream)
	if errors.Is(err, errCutOff) {
		if c.sessionID != "" {
			c.say("To see what the agent had done by then: dewee conversations get %s", c.sessionID)
		}
		return cmp.Or(ctx.Err(), err)
	}
	return err
}

func (c *chatCommand) listen(stream io.Reader) error {
	defer c.endLine()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxReplyBytes)
	for name := ""; lines.Scan(); {
		switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
		case "event":
			name = value
		case "data":
			if ended, err := c.hear(name, []byte(value)); ended || err != nil {
				return err
			}
		}
	}
	return errCutOff
}

func (c *chatCommand) hear(name string, data []byte) (ended bool, err error) {
	var event struct {
		chat.ToolCall // its Error is also that of the event error
		chat.Answer

		Code string `json:"code"`
	}
	if json.Unmarshal(data, &event) != nil {
		return true, fmt.Errorf("%s did not answer as Dewee does", c.client.origin)
	}
	switch {
	case name == string(chat.Started):
		c.sessionID = event.SessionID
	case name == api.EventError:
		return true, fmt.Errorf("%s (%s; `dewee traces get %s`)", event.Error, event.Code, event.TraceID)
	case name == api.EventDone:
		return true, c.print(event.Answer, "")
	case name == string(chat.Used):
		c.tellOf(event.ToolCall)
	case name == string(chat.Said) && event.Text != "" && !c.json:
		c.midLine = !strings.HasSuffix(event.Text, "\n")
		return false, c.print(nil, event.Text)
	}
	return false, nil
}

// tellOf says how a call ended. A person at a terminal hears of every call, and a
// log of those that changed something or did not succeed.
func (c *chatCommand) tellOf(call chat.ToolCall) {
	if call.Status == chat.CallRunning || (call.Status == chat.CallCompleted && !call.Acted && !isTerminal(c.Stderr)) {
		return
	}
	if isTerminal(c.Stdout) {
		c.endLine()
	}
	c.say("%s", callLine(call))
}

func (c *chatCommand) endLine() {
	if c.midLine {
		c.midLine = false
		fmt.Fprintln(c.Stdout)
	}
}
