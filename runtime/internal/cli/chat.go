package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
)

var errLongMessage = fault.TooLarge("the message is larger than %d KiB", chat.MaxMessageBytes>>10)

// A chatCommand is one conversation at the command line.
type chatCommand struct {
	*invocation

	client    *client.Client
	agent     string
	sessionID string
	midLine   bool // the last thing printed did not end its line
}

func (in *invocation) chatWithAgent() *cobra.Command {
	var message *string
	var sessionID string
	var resume bool
	cmd := in.verb("chat [AGENT]", "Talk with an agent, a message on each line", func(ctx context.Context, c *client.Client, args []string) error {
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
	list, err := c.client.ListConversations(ctx, chat.Filter{Agent: c.agent})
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
	answer, err := c.client.TakeTurn(ctx, c.agent, chat.Question{Message: message, SessionID: c.sessionID}, c.handleEvent)
	c.endLine()
	switch failure, failed := errors.AsType[*client.TurnError](err); {
	case failed:
		return fmt.Errorf("%s (%s; `dewee traces get %s`)", failure.Message, failure.Code, failure.TraceID)
	case errors.Is(err, client.ErrCutOff):
		if c.sessionID != "" {
			c.say("To see what the agent had done by then: dewee conversations get %s", c.sessionID)
		}
		return cmp.Or(ctx.Err(), err)
	case err != nil:
		return err
	}
	return c.print(answer, "")
}

func (c *chatCommand) handleEvent(event chat.Event) error {
	switch {
	case event.Kind == chat.Started:
		c.sessionID = event.SessionID
	case event.Kind == chat.Used && event.ToolCall != nil:
		c.tellOf(*event.ToolCall)
	case event.Kind == chat.Said && event.Text != "" && !c.json:
		c.midLine = !strings.HasSuffix(event.Text, "\n")
		return c.print(nil, event.Text)
	}
	return nil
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
