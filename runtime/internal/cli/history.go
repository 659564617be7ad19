package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// recentRows is the default --limit for lists that keep growing, such as traces.
const recentRows = 50

func (inv *invocation) traces() *cobra.Command {
	var filter trace.Filter
	getPage := func(c *client.Client, ctx context.Context, page db.Page) (trace.List, error) {
		filter.Page = page
		return c.ListTraces(ctx, filter)
	}
	traces := newListing(getPage, func(l *trace.List) (*[]trace.Trace, *string) {
		return &l.Traces, &l.NextCursor
	})
	list := listCommand(inv, "List calls and refused attempts, newest first", recentRows, traces, traceFields)
	list.Flags().StringVar(&filter.Channel, "channel", "", "only this channel, such as "+trace.ChannelPublicMCP)
	choiceFlag(list, &filter.Status, "status", "only this status", "running", "completed", "error", "cancelled", "refused")

	get := inv.apiCommand("get ID", "Show a trace and its steps", func(ctx context.Context, c *client.Client, args []string) error {
		found, err := c.GetTrace(ctx, args[0])
		if err != nil {
			return err
		}
		return inv.print(found, record(traceDetails(found.Trace)...)+"\n"+table(found.Spans, spanFields))
	})
	return commandGroup("traces", "See what was called, by whom, and with what outcome", list, get)
}

func traceFields(t trace.Trace) []field {
	status := string(t.Status)
	if t.Attempts > 1 {
		status += " x" + strconv.FormatInt(t.Attempts, 10)
	}
	return []field{
		{"ID", t.ID}, {"Started", formatTime(t.StartedAt)}, {"Channel", t.Channel}, {"Name", t.Name}, {"Status", status},
		{"Reason", t.Reason}, {"Key", t.KeyPrefix}, {"User", t.UserID}, {"Took", formatDuration(t.Duration)},
	}
}

func traceDetails(t trace.Trace) []field {
	return append(traceFields(t), []field{
		{"Agent", t.AgentID}, {"Address", t.Address}, {"Client", t.Client}, {"Error", t.Error},
		{"Paths", strings.Join(t.Paths, ", ")}, {"Personal paths", strings.Join(t.PersonalPaths, ", ")},
	}...)
}

func spanFields(s trace.Span) []field {
	return []field{{"Step", s.Name}, {"Kind", s.Kind}, {"Status", string(s.Status)}, {"Took", formatDuration(s.Duration)}, {"Reason", s.Reason}, {"Error", s.Error}}
}

func formatDuration(d trace.Duration) string { return fmt.Sprintf("%.1f ms", d) }

func (inv *invocation) audit() *cobra.Command {
	entries := newListing((*client.Client).ListAuditEntries, func(l *audit.List) (*[]audit.Entry, *string) {
		return &l.Entries, &l.NextCursor
	})
	return commandGroup("audit", "See who changed what", listCommand(inv, "List changes, newest first", recentRows, entries, func(e audit.Entry) []field {
		return []field{{"Time", formatTime(e.CreatedAt)}, {"Actor", e.Actor}, {"Key", e.KeyPrefix}, {"Action", e.Action}, {"Target", e.Target}}
	}))
}
