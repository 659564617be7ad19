package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/websearch"
)

func (inv *invocation) web() *cobra.Command {
	var question websearch.Request
	search := inv.apiCommand("search QUERY...", "Search as an MCP client would", func(ctx context.Context, c *client.Client, args []string) error {
		question.Query = strings.Join(args, " ")
		found, err := c.SearchWeb(ctx, question)
		if err != nil {
			return err
		}
		if !inv.json {
			inv.logf("%s", strings.TrimSpace("Answered by "+found.Provider+". "+found.Hint))
			for _, filter := range found.IgnoredFilters {
				inv.logf("It could not apply the filter %s.", filter)
			}
		}
		var pages []string
		for _, page := range found.Results {
			pages = append(pages, fmt.Sprintf("%s\n    %s\n    %s\n", page.Title, page.URL, page.Snippet))
		}
		return inv.print(found, strings.Join(pages, "\n"))
	})
	flags := search.Flags()
	flags.IntVar(&question.Count, "limit", 5, "the most results to show, up to 10")
	flags.StringVar(&question.Country, "country", "", "favour results from this country: a `code` such as US or DE")
	flags.StringVar(&question.SearchLang, "language", "", "the language of the results: a `code` such as en or pt-BR")
	flags.StringVar(&question.Freshness, "freshness", "", "only pages from this `period`: day, week, month, year, or as in 2026-01-01to2026-03-31")
	return commandGroup("web", "Search the web", search)
}
