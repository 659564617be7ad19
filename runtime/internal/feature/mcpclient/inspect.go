package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// Tool is a tool as it was approved.
type Tool struct {
	Name         string         `json:"name"`
	RegistryName string         `json:"registry_name"`
	Server       string         `json:"server"`
	Title        string         `json:"title,omitempty"`
	Description  string         `json:"description"`
	InputSchema  jsontext.Value `json:"input_schema"`
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`
	Annotations  jsontext.Value `json:"annotations,omitzero" doc:"The server's own claims. Nothing relies on them."`

	Held       bool         `json:"held" doc:"It has changed, and cannot be called until an admin approves that."`
	Difference []Difference `json:"difference,omitempty" doc:"For admins."`
	Digest     string       `json:"digest,omitempty" doc:"Names the change, for approving it."`
}

func (e *entry) showTool(p *pin) Tool {
	return Tool{
		Name: p.approved.Name, RegistryName: p.registryName, Server: e.Name, Title: p.approved.Title, Description: p.approved.Description,
		InputSchema: p.approved.InputSchema, OutputSchema: p.approved.OutputSchema, Annotations: p.approved.Annotations, Held: p.pending != nil,
	}
}

// Failure is why a server could not be asked.
type Failure struct {
	Error string `json:"error,omitempty"`
	Code  string `json:"code,omitempty"`
}

// failureOf keeps an error that is no fault of the server's or its settings as an error.
func failureOf(err error) (Failure, error) {
	if told, ok := errors.AsType[*fault.Error](err); ok {
		return Failure{Error: told.Message, Code: told.Code}, nil
	}
	return Failure{}, err
}

// Tools are those of one server. With an error, they are the last that were known.
type Tools struct {
	Tools []Tool `json:"tools"`
	Failure
}

// Tools asks a server for its tools, with the caller's credentials.
func (s *Service) Tools(ctx context.Context, p access.Principal, ref string) (result Tools, err error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return result, err
	}
	found, err := s.find(ctx, p.TenantID, ref)
	if err != nil {
		return result, err
	}
	admin := p.Scopes.Has(access.OperatorAdmin)
	var since time.Time
	if admin {
		since = time.Now()
	}
	if err = found.checkEnabled(); err == nil {
		_, err = found.read(ctx, s.pool.Use, p.UserID, trace.ChannelAPI, since)
	}
	if result.Failure, err = failureOf(err); err != nil {
		return result, err
	}
	if !admin && result.Error != "" {
		result.Error = found.Name + " could not be asked; an admin can see why"
	}
	if found, err = s.find(ctx, p.TenantID, found.ID); err != nil {
		return result, err
	}
	pins := found.listed()
	if !admin {
		pins = found.listedFor(p.UserID, trace.ChannelAPI)
	}
	for _, pin := range pins {
		shown := found.showTool(pin)
		if admin && shown.Held {
			shown.Digest, shown.Difference = pin.pending.Digest, differences("", 0, pin.approved.Definition(), pin.pending.Definition())
		}
		result.Tools = append(result.Tools, shown)
	}
	return result, nil
}

// Tested is the outcome of connecting to a server.
type Tested struct {
	Success         bool   `json:"success"`
	ToolCount       int    `json:"tool_count"`
	ProtocolVersion string `json:"protocol_version,omitempty"`
	Failure
}

// using is Pool.Use or Pool.UseOnce.
type using func(context.Context, *connection.Target, func(*connection.Conn) error) error

// read has the server's tools listed, and so recorded, at some moment after since.
func (e *entry) read(ctx context.Context, use using, userID, channel string, since time.Time) (tested Tested, err error) {
	target, err := e.target(userID, channel)
	if err != nil {
		return tested, err
	}
	ctx, cancel := target.WithTimeout(ctx)
	defer cancel()
	err = use(ctx, target, func(conn *connection.Conn) error {
		listing, err := conn.Tools(ctx, since)
		tested = Tested{Success: err == nil, ToolCount: len(listing), ProtocolVersion: conn.Version()}
		return err
	})
	return tested, err
}

func (e *entry) test(ctx context.Context, use using, p access.Principal) (Tested, error) {
	tested, err := e.read(ctx, use, p.UserID, trace.ChannelAPI, time.Time{})
	tested.Failure, err = failureOf(err)
	return tested, err
}

// Try connects to a server that is not saved, under the rules for creating it.
func (s *Service) Try(ctx context.Context, p access.Principal, wanted Definition) (Tested, error) {
	wanted.Name = cmp.Or(wanted.Name, "server")
	wanted.RequireUserCredentials = false // those given are the ones to try
	if err := s.admit(ctx, p, &wanted, &Definition{}); err != nil {
		return Tested{}, err
	}
	unsaved := &entry{row: row{TenantID: p.TenantID}, service: s, credentials: map[Holder]heldCredentials{serverItself: {Credentials: wanted.Credentials}}}
	unsaved.define(&wanted)
	return unsaved.test(ctx, s.pool.UseOnce, p)
}

// Test makes a new connection to a saved server, enabled or not, and ends it again.
func (s *Service) Test(ctx context.Context, p access.Principal, ref string) (Tested, error) {
	found, err := s.findForAdmin(ctx, p, ref)
	if err != nil {
		return Tested{}, err
	}
	return found.test(ctx, s.pool.UseOnce, p)
}

// Reconnect ends a server's connections on every replica, and makes the caller's anew.
func (s *Service) Reconnect(ctx context.Context, p access.Principal, ref string) (Tested, error) {
	err := s.administer(ctx, p, ref, "reconnect", func(tx *writeTx, server *row) (string, error) {
		return "", cmp.Or(server.checkEnabled(), Renew(ctx, tx.Tx, p.TenantID, server.ID))
	})
	if err != nil {
		return Tested{}, err
	}
	found, err := s.find(ctx, p.TenantID, ref)
	if err != nil {
		return Tested{}, err
	}
	return found.test(ctx, s.pool.Use, p)
}
