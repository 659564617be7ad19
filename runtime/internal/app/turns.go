package app

import (
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
)

func (a *App) addTurns() error {
	bridgeURL, err := a.openBridge()
	if err != nil {
		return err
	}
	a.turns = chat.New(a.db, chat.Options{
		Answer:       a.addProviders().Answer,
		Guidance:     a.instructions,
		Tools:        &a.tools,
		External:     a.externalTools,
		BridgeURL:    bridgeURL,
		GatewayToken: a.config.GatewayToken,
		Limits:       a.config.Turns,
		Grace:        seconds(a.config.ShutdownGraceSeconds),
		Logger:       a.Logger,
	})
	a.tools.Add(a.turns.Tools()...)
	a.holdings = append(a.holdings, chat.Holding())
	a.workers = append(a.workers, a.turns.Work)
	a.chores = append(a.chores, func(ctx context.Context) error {
		return a.turns.Prune(ctx, time.Now().Add(-workflow.Retention))
	})
	a.api.Turns(a.turns, a.config.TrustedProxies)
	return nil
}

func (a *App) externalTools(ctx context.Context, caller access.Caller, channel string) (tools []chat.ExternalTool, err error) {
	granted, err := a.servers.Granted(ctx, caller, channel)
	for _, t := range granted {
		if !t.Held {
			tools = append(tools, chat.ExternalTool{Name: t.RegistryName, Server: t.Server, Description: t.Description, InputSchema: t.InputSchema})
		}
	}
	return tools, err
}

// askAgent takes the turn of a workflow's agent node.
func (a *App) askAgent(ctx context.Context, caller access.Caller, question workflow.Question) (workflow.Answer, error) {
	answer, err := a.turns.Take(ctx, caller, chat.Request{
		Question: chat.Question{Message: question.Message},
		Channel:  trace.ChannelWorkflow, Impersonal: !question.Personal, Nesting: question.Nesting,
	})
	return workflow.Answer{Text: answer.Text, SessionID: answer.SessionID, TraceID: answer.TraceID, Acted: answer.ToolCalls.Acted()}, err
}
