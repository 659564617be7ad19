package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// A shelf is an agent's shared memory, or one user's personal memory in it.
type shelf struct{ agent, user string }

func (s *shelf) documentName(typed string) (memory.Name, error) {
	path, err := memory.ParsePath(typed)
	return memory.Name{Path: path, UserID: s.user}, err
}

// listing reads s and filter when it fetches, so flags may still set them after this call.
func (s *shelf) listing(filter *memory.Filter) listing[memory.DocumentList, memory.Info] {
	getPage := func(c *client.Client, ctx context.Context, page db.Page) (memory.DocumentList, error) {
		filter.UserID = s.user
		return c.ListDocuments(ctx, s.agent, *filter, page)
	}
	return newListing(getPage, func(l *memory.DocumentList) (*[]memory.Info, *string) { return &l.Documents, &l.NextCursor })
}

func (s *shelf) search(ctx context.Context, c *client.Client, question memory.Question) (memory.Found, error) {
	return c.SearchMemory(ctx, s.agent, api.MemoryQuery{Question: question, UserID: s.user})
}

func (in *invocation) memory() *cobra.Command {
	s := &shelf{}
	var filter memory.Filter
	list := listVerb(in, "List documents", 0, s.listing(&filter), documentFields)
	list.Flags().StringVar(&filter.Prefix, "prefix", "", "only paths that start with this")
	list.Flags().StringVar(&filter.Source, "source", "", "only what this source synced")
	choiceFlag(list, &filter.Scope, "scope", "only this scope", "shared", "personal")

	cmd := noun("memory", "Manage and search an agent's documents", in.sync(s), in.putDocument(s), in.getDocument(s), list, in.search(s), in.deleteDocuments(s))
	cmd.PersistentFlags().StringVar(&s.agent, "agent", access.Default, "the `agent` whose memory it is, by key or id")
	cmd.PersistentFlags().StringVar(&s.user, "user", "", "this `user`'s personal memory, instead of the shared one")
	return cmd
}

func (in *invocation) putDocument(s *shelf) *cobra.Command {
	var precondition db.Precondition
	cmd := in.verb("put PATH [FILE]", "Store a file, or standard input, as a document", func(ctx context.Context, c *client.Client, args []string) error {
		name, err := s.documentName(args[0])
		if err != nil {
			return err
		}
		content, err := in.readText(strings.Join(args[1:], ""), memory.MaxDocumentBytes)
		if err != nil {
			return err
		}
		return show(in, documentFields)(c.PutDocument(ctx, s.agent, name, api.DocumentContent{Precondition: precondition, Content: content}))
	})
	cmd.Flags().Func("expected-version", "store it only in place of this `version`, as the list shows it; 0 only creates", func(typed string) error {
		version, err := strconv.Atoi(typed)
		precondition.ExpectedVersion = &version
		return err
	})
	return cmd
}

func (in *invocation) getDocument(s *shelf) *cobra.Command {
	return in.verb("get PATH", "Print a document", func(ctx context.Context, c *client.Client, args []string) error {
		name, err := s.documentName(args[0])
		if err != nil {
			return err
		}
		document, err := c.GetDocument(ctx, s.agent, name)
		if err != nil {
			return err
		}
		if in.json || isTerminal(in.Stdout) {
			return in.print(document, document.Content)
		}
		_, err = io.WriteString(in.Stdout, document.Content) // a file or a pipe gets the exact text
		return err
	})
}

func (in *invocation) deleteDocuments(s *shelf) *cobra.Command {
	var source string
	cmd := in.verb("delete [PATH]", "Delete a document, or all that one source synced", func(ctx context.Context, c *client.Client, args []string) error {
		if (len(args) == 0) == (source == "") {
			return fault.Invalid("give either a PATH or --source")
		}
		if source != "" {
			return in.deleteSource(ctx, c, mirror{shelf: *s, source: source})
		}
		name, err := s.documentName(args[0])
		if err != nil {
			return err
		}
		if err := c.DeleteDocument(ctx, s.agent, name, db.PreconditionQuery{}); err != nil {
			return err
		}
		return in.print(memory.Name{Path: args[0], UserID: s.user}, record(field{"Deleted", args[0]}))
	})
	cmd.Flags().StringVar(&source, "source", "", "undo a sync: delete every document with this `label`, as the list shows it")
	return cmd
}

func (in *invocation) clearSource(ctx context.Context, c *client.Client, m mirror) (syncReport, error) {
	return in.awaitTurn(ctx, func() (syncReport, error) { return m.clear(ctx, c) })
}

func (in *invocation) deleteSource(ctx context.Context, c *client.Client, m mirror) error {
	report, err := in.clearSource(ctx, c, m)
	if err != nil {
		return err
	}
	if len(report.Deleted) == 0 {
		return fault.NotFound("no document has the source %q; `dewee memory list` shows each one's", m.source)
	}
	return in.print(report, report.summary())
}

func (in *invocation) search(s *shelf) *cobra.Command {
	var question memory.Question
	cmd := in.verb("search QUERY...", "Search as an MCP client would", func(ctx context.Context, c *client.Client, args []string) error {
		question.Query = strings.Join(args, " ")
		found, err := s.search(ctx, c, question)
		if err != nil {
			return err
		}
		if found.Hint != "" && !in.json {
			in.say("%s", found.Hint)
		}
		var passages []string
		for _, p := range found.Results {
			indented := strings.ReplaceAll(strings.TrimSpace(p.Snippet), "\n", "\n    ")
			passages = append(passages, fmt.Sprintf("%s:%d-%d  (%s, score %.2f)\n    %s\n", p.Path, p.StartLine, p.EndLine, p.Scope, p.Score, indented))
		}
		return in.print(found, strings.Join(passages, "\n"))
	})
	cmd.Flags().IntVar(&question.MaxResults, "limit", 6, "the most passages to show, up to 50")
	cmd.Flags().Float64Var(&question.MinScore, "min-score", 0, "leave out passages that score less, from 0 to 1")
	return cmd
}

func documentFields(d memory.Info) []field {
	return []field{
		{"Path", d.Path}, {"User", d.UserID},
		{"Bytes", strconv.FormatInt(d.Size, 10)}, {"Version", strconv.FormatInt(d.Version, 10)},
		{"Updated", moment(d.UpdatedAt)}, {"Source", d.Source},
	}
}
