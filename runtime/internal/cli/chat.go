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
	midLine   bool // the last output did not end in a newline
}

func (inv *invocation) chatWithAgent() *cobra.Command {
	var message *string
	var sessionID string
	var resume bool
	cmd := inv.apiCommand("chat [AGENT]", "Talk with an agent, a message on each line", func(ctx context.Context, c *client.Client, args []string) error {
		session := &chatCommand{invocation: inv, client: c, agent: cmp.Or(argOrFlag(args, ""), access.Default), sessionID: sessionID}
		if resume {
			if err := session.resumeLast(ctx); err != nil {
				return err
			}
		}
		defer session.printResumeHint()
		if message == nil {
			return session.repl(ctx)
		}
		return session.sendOne(ctx, *message)
	})
	cmd.Flags().FuncP("message", "m", "send this one `text`, and exit; - reads it from standard input", func(raw string) error { message = &raw; return nil })
	cmd.Flags().StringVar(&sessionID, "session", "", "continue the conversation with this `id`")
	cmd.Flags().BoolVarP(&resume, "continue", "c", false, "continue your last conversation with the agent")
	cmd.MarkFlagsMutuallyExclusive("session", "continue")
	return cmd
}

func (c *chatCommand) resumeLast(ctx context.Context) error {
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

func (c *chatCommand) printResumeHint() {
	if c.sessionID != "" && !c.json && isTerminal(c.Stderr) {
		c.logf("To go on: dewee agent chat %s --session %s", c.agent, c.sessionID)
	}
}

func (c *chatCommand) sendOne(ctx context.Context, message string) error {
	if message == "-" {
		const maxBytes = 4 * chat.MaxMessageBytes // allows for UTF-16 and CRLF; the server applies the exact limit
		piped, err := io.ReadAll(io.LimitReader(c.Stdin, maxBytes+1))
		if err != nil {
			return err
		}
		if len(piped) > maxBytes {
			return errLongMessage
		}
		if message, err = text.Decode("standard input", piped); err != nil {
			return err
		}
	}
	return c.takeTurn(ctx, message)
}

// repl sends each line of input as a message. At a terminal, it continues after a failed turn.
func (c *chatCommand) repl(ctx context.Context) error {
	atTerminal := isTerminal(c.Stdin)
	if atTerminal {
		c.logf("Talking with %s. /new begins another conversation; /exit or Ctrl-D ends.", c.agent)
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
			err = c.takeTurn(ctx, line)
		}
		if err != nil && (!atTerminal || ctx.Err() != nil) {
			return err
		} else if err != nil {
			c.logf("dewee: %v", err)
		}
	}
}

func nextLine(ctx context.Context, lines *bufio.Scanner) (string, error) {
	more, err := readWithContext(ctx, func() (bool, error) { return lines.Scan(), lines.Err() })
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

// takeTurn sends one message, and prints the answer as it arrives.
func (c *chatCommand) takeTurn(ctx context.Context, message string) error {
	answer, err := c.client.TakeTurn(ctx, c.agent, chat.Question{Message: message, SessionID: c.sessionID}, c.handleEvent)
	c.endLine()
	switch failure, failed := errors.AsType[*client.TurnError](err); {
	case failed:
		return fmt.Errorf("%s (%s; `dewee traces get %s`)", failure.Message, failure.Code, failure.TraceID)
	case errors.Is(err, client.ErrCutOff):
		if c.sessionID != "" {
			c.logf("To see what the agent had done by then: dewee conversations get %s", c.sessionID)
		}
		return cmp.Or(ctx.Err(), err)
	case err != nil:
		return err
	}
	return c.print(answer, "")
}

func (c *chatCommand) handleEvent(event chat.Event) error {
	switch {
	case event.Kind == chat.EventStart:
		c.sessionID = event.SessionID
	case event.Kind == chat.EventTool && event.ToolCall != nil:
		c.reportToolCall(*event.ToolCall)
	case event.Kind == chat.EventText && event.Text != "" && !c.json:
		c.midLine = !strings.HasSuffix(event.Text, "\n")
		return c.print(nil, event.Text)
	}
	return nil
}

// reportToolCall writes how a tool call ended to standard error. If that is not a terminal, it
// reports only the calls that had side effects or did not succeed.
func (c *chatCommand) reportToolCall(call chat.ToolCall) {
	if call.Status == chat.CallRunning || (call.Status == chat.CallCompleted && !call.Acted && !isTerminal(c.Stderr)) {
		return
	}
	if isTerminal(c.Stdout) {
		c.endLine()
	}
	c.logf("%s", formatToolCall(call))
}

func (c *chatCommand) endLine() {
	if c.midLine {
		c.midLine = false
		fmt.Fprintln(c.Stdout)
	}
}
