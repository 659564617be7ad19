package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
)

func (inv *invocation) conversations() *cobra.Command {
	var filter chat.Filter
	getPage := func(c *client.Client, ctx context.Context, page db.Page) (chat.List, error) {
		filter.Page = page
		return c.ListConversations(ctx, filter)
	}
	conversations := newListing(getPage, func(l *chat.List) (*[]chat.Conversation, *string) {
		return &l.Conversations, &l.NextCursor
	})
	list := listCommand(inv, "List your conversations, the last used first", recentRows, conversations, conversationFields)
	list.Flags().StringVar(&filter.Agent, "agent", "", "only those with this agent")
	list.Flags().StringVar(&filter.UserID, "user", "", "this user's, for the gateway token")

	get := inv.apiCommand("get ID", "Read a conversation", func(ctx context.Context, c *client.Client, args []string) error {
		transcript, err := readTranscript(ctx, c, args[0])
		if err != nil {
			return err
		}
		return inv.print(transcript, record(conversationFields(transcript.Conversation)...)+formatTurns(transcript.Turns))
	})
	cancel := inv.apiCommand("cancel ID", "Stop a conversation's running turn", func(ctx context.Context, c *client.Client, args []string) error {
		return c.CancelTurn(ctx, args[0])
	})
	var cond db.PreconditionQuery
	remove := inv.apiCommand("delete ID", "Delete a conversation", func(ctx context.Context, c *client.Client, args []string) error {
		return c.DeleteConversation(ctx, args[0], cond)
	})
	expectedVersionQueryFlag(remove, &cond.ExpectedVersion, "delete it only if it has this `number` of turns")
	cmd := commandGroup("conversations", "See your conversations with agents", list, get, cancel, remove)
	cmd.Aliases = []string{"sessions"}
	return cmd
}

func readTranscript(ctx context.Context, c *client.Client, id string) (transcript chat.Transcript, err error) {
	for cursor := ""; ; {
		page, err := c.GetConversation(ctx, id, db.Page{Cursor: cursor})
		transcript.Conversation, transcript.Turns, cursor = page.Conversation, append(transcript.Turns, page.Turns...), page.NextCursor
		if err != nil || cursor == "" {
			return transcript, err
		}
	}
}

func conversationFields(c chat.Conversation) []field {
	return []field{
		{"ID", c.ID}, {"Agent", c.Agent}, {"Used", formatTime(c.UpdatedAt)}, {"Turns", strconv.Itoa(c.TurnCount)},
		{"Status", string(c.Status)}, {"Title", c.Title},
	}
}

func formatTurns(turns []chat.Turn) string {
	var all strings.Builder
	for _, t := range turns {
		fmt.Fprintf(&all, "\n> %s\n", strings.ReplaceAll(strings.TrimRight(t.Message, "\n"), "\n", "\n> "))
		for _, call := range t.ToolCalls {
			fmt.Fprintln(&all, formatToolCall(call))
		}
		if t.Answer != "" {
			fmt.Fprintf(&all, "\n%s\n", strings.TrimRight(t.Answer, "\n"))
		}
		if t.Status != trace.Completed {
			fmt.Fprintf(&all, "[%s]\n", strings.TrimSpace(string(t.Status)+" "+t.Reason))
		}
	}
	return all.String()
}

// formatToolCall escapes newlines, so that a tool's error text cannot pose as another call.
func formatToolCall(call chat.ToolCall) string {
	line := call.String()
	if call.Error != "" {
		line += ": " + call.Error
	}
	return "[" + escapeControls(line, "") + "]"
}
