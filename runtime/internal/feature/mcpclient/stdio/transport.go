package stdio

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/time/rate"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

const (
	// noisePerSecond paces the lines that answer no request, in kilobytes and
	// with at least one to a line, so that a flood costs little.
	noisePerSecond = 20_000
	// maxOwedAnswers is how far a server may ask ahead of what it reads.
	maxOwedAnswers = 64
	maxIDBytes     = 256
)

// pipeTransport speaks JSON-RPC, a message to a line, with one child. mcp-go's
// own reads lines of any length, and its writes outlast their context.
type pipeTransport struct {
	sandbox *sandbox.Sandbox
	command sandbox.Command
	process *sandbox.Process

	// One goroutine writes, so a caller who gives up never leaves half a line.
	outgoing, answers chan []byte
	done              chan struct{}
	err               error // set before done closes

	mu      sync.Mutex
	waiting map[string]chan *transport.JSONRPCResponse // by request id
	notify  func(mcp.JSONRPCNotification)
}

func newTransport(sandbox *sandbox.Sandbox, command sandbox.Command) *pipeTransport {
	return &pipeTransport{
		sandbox: sandbox, command: command,
		outgoing: make(chan []byte), answers: make(chan []byte, maxOwedAnswers), done: make(chan struct{}),
		waiting: map[string]chan *transport.JSONRPCResponse{}, notify: func(mcp.JSONRPCNotification) {},
	}
}

// Start spawns the process, which then runs until it ends or Close is called.
func (t *pipeTransport) Start(context.Context) (err error) {
	if t.process, err = t.sandbox.Start(t.command); err != nil {
		return err
	}
	go t.write()
	go func() {
		defer close(t.done)
		broken := t.read()
		t.process.Stop()
		t.err = t.explain(cmp.Or(broken, t.process.Wait(), errors.New("exited")))
	}()
	return nil
}

func (t *pipeTransport) explain(ending error) error {
	if stderr := t.process.Stderr(); stderr != "" {
		return fmt.Errorf("the process %w, after writing: %s", ending, stderr)
	}
	return fmt.Errorf("the process %w", ending)
}

func (t *pipeTransport) Close() error {
	if t.process != nil {
		t.process.Stop()
		<-t.done
	}
	return nil
}

func (t *pipeTransport) Done() <-chan struct{} { return t.done }

func (t *pipeTransport) Err() error {
	<-t.done
	return t.err
}

func (t *pipeTransport) GetSessionId() string { return "" } //nolint:revive // named by mcp-go

func (t *pipeTransport) SetNotificationHandler(handler func(mcp.JSONRPCNotification)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notify = handler
}

func (t *pipeTransport) SendNotification(ctx context.Context, notification mcp.JSONRPCNotification) error {
	return t.send(ctx, notification)
}

func (t *pipeTransport) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	id, reply := request.ID.String(), make(chan *transport.JSONRPCResponse, 1)
	t.mu.Lock()
	t.waiting[id] = reply
	t.mu.Unlock()
	defer t.claim(id)

	if err := t.send(ctx, request); err != nil {
		return nil, err
	}
	select {
	case response := <-reply:
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-t.done:
		if len(reply) > 0 { // its last words
			return <-reply, nil
		}
		return nil, t.err
	}
}

// claim takes a request off the waiting list, and returns nil if it was not there.
func (t *pipeTransport) claim(id string) chan<- *transport.JSONRPCResponse {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.waiting, id)
	return t.waiting[id]
}

func (t *pipeTransport) send(ctx context.Context, message any) error {
	line, err := json.Marshal(message)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	select {
	case t.outgoing <- line:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-t.done:
		return t.err
	}
}

func (t *pipeTransport) write() {
	for {
		var line []byte
		select {
		case line = <-t.outgoing:
		case line = <-t.answers:
		case <-t.done:
			return
		}
		if _, err := t.process.Stdin.Write(append(line, '\n')); err != nil {
			t.process.Stop()
			return
		}
	}
}

// read returns when the server's output ends, with an error if it had to be cut off.
func (t *pipeTransport) read() error {
	lines, noise := bufio.NewScanner(t.process.Stdout), rate.NewLimiter(noisePerSecond, noisePerSecond)
	lines.Buffer(nil, connection.MaxMessageBytes)
	for lines.Scan() {
		if connection.CheckShape(text.ShapeOf(lines.Bytes())) != nil {
			return fmt.Errorf("sent %w", connection.ErrTooComplex)
		}
		if !t.receive(lines.Bytes()) {
			time.Sleep(noise.ReserveN(time.Now(), 1+len(lines.Bytes())>>10).Delay())
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("sent a line of more than %d MiB", connection.MaxMessageBytes>>20)
	}
	return nil
}

// receive handles one line, and reports whether a caller was waiting for it.
// Many servers print a banner or logs, so other text is passed over.
func (t *pipeTransport) receive(line []byte) (awaited bool) {
	var message struct {
		ID     mcp.RequestId   `json:"id"`
		Method string          `json:"method"`
		Result json.RawMessage `json:"result"`
		Error  json.RawMessage `json:"error"`
	}
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	switch err := json.Unmarshal(line, &message); {
	case err != nil:
	case message.Method == "":
		if reply := t.claim(message.ID.String()); reply != nil {
			reply <- &transport.JSONRPCResponse{JSONRPC: mcp.JSONRPC_VERSION, ID: message.ID, Result: message.Result, Error: errorOf(message.Error)}
			return true
		}
	case message.ID.IsNil():
		t.passOn(line)
	case len(message.ID.String()) <= maxIDBytes:
		t.answer(message.ID, message.Method)
	}
	return false
}

// errorOf keeps an error of the wrong shape, as the cause of the failure.
func errorOf(raw json.RawMessage) (details *mcp.JSONRPCErrorDetails) {
	if len(raw) > 0 && json.Unmarshal(raw, &details) != nil {
		return &mcp.JSONRPCErrorDetails{Code: mcp.INTERNAL_ERROR, Message: text.Clip(string(raw), 8<<10)}
	}
	return details
}

func (t *pipeTransport) passOn(line []byte) {
	t.mu.Lock()
	notify := t.notify
	t.mu.Unlock()
	var notification mcp.JSONRPCNotification
	if json.Unmarshal(line, &notification) == nil {
		notify(notification)
	}
}

// answer never waits, since the server may be waiting for us to read.
func (t *pipeTransport) answer(id mcp.RequestId, method string) {
	response := transport.NewJSONRPCResultResponse(id, []byte("{}"))
	if method != string(mcp.MethodPing) {
		response = transport.NewJSONRPCErrorResponse(id, mcp.METHOD_NOT_FOUND, "this client only calls tools", nil)
	}
	if line, err := json.Marshal(response); err == nil {
		select {
		case t.answers <- line:
		default:
		}
	}
}
