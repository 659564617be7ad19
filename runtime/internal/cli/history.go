package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// recentRows is how much of a list that grows without end is shown by default.
const recentRows = 50

func (in *invocation) traces() *cobra.Command {
	var filter trace.Filter
	list := listVerb(in, "List calls and refused attempts, newest first", recentRows, func() listing[trace.List, trace.Trace] {
		return listing[trace.List, trace.Trace]{
			path:  route("traces"),
			query: map[string]string{"channel": filter.Channel, "status": string(filter.Status)},
			parts: func(l *trace.List) (*[]trace.Trace, *string) { return &l.Traces, &l.NextCursor },
		}
	}, traceFields)
	list.Flags().StringVar(&filter.Channel, "channel", "", "only this channel, such as "+trace.ChannelPublicMCP)
	choiceFlag(list, &filter.Status, "status", "only this status", "running", "completed", "error", "cancelled", "refused")

	get := in.verb("get ID", "Show a trace and its steps", func(ctx context.Context, c *client, args []string) error {
		found, err := call[trace.Detail](ctx, c, http.MethodGet, route("traces", args[0]), nil)
		if err != nil {
			return err
		}
		return in.print(found, record(traceDetails(found.Trace)...)+"\n"+table(found.Spans, spanFields))
	})
	return noun("traces", "See what was called, by whom, and with what outcome", list, get)
}

func traceFields(t trace.Trace) []field {
	status := string(t.Status)
	if t.Attempts > 1 {
		status += " x" + strconv.FormatInt(t.Attempts, 10)
	}
	return []field{
		{"ID", t.ID}, {"Started", moment(t.StartedAt)}, {"Channel", t.Channel}, {"Name", t.Name}, {"Status", status},
		{"Reason", t.Reason}, {"Key", t.KeyPrefix}, {"User", t.UserID}, {"Took", took(t.Duration)},
	}
}

func traceDetails(t trace.Trace) []field {
	return append(traceFields(t), []field{
		{"Agent", t.AgentID}, {"Address", t.Address}, {"Client", t.Client}, {"Error", t.Error},
		{"Paths", strings.Join(t.Paths, ", ")}, {"Personal paths", strings.Join(t.OwnPaths, ", ")},
	}...)
}

func spanFields(s trace.Span) []field {
	return []field{{"Step", s.Name}, {"Kind", s.Kind}, {"Status", string(s.Status)}, {"Took", took(s.Duration)}, {"Reason", s.Reason}, {"Error", s.Error}}
}

func took(d trace.Duration) string { return fmt.Sprintf("%.1f ms", d) }

func (in *invocation) audit() *cobra.Command {
	return noun("audit", "See who changed what", listVerb(in, "List changes, newest first", recentRows, func() listing[audit.List, audit.Entry] {
		return listing[audit.List, audit.Entry]{
			path:  route("audit"),
			parts: func(l *audit.List) (*[]audit.Entry, *string) { return &l.Entries, &l.NextCursor },
		}
	}, func(e audit.Entry) []field {
		return []field{{"Time", moment(e.CreatedAt)}, {"Actor", e.Actor}, {"Key", e.KeyPrefix}, {"Action", e.Action}, {"Target", e.Target}}
	}))
}
