package llm

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// claudeEvent is a line of the CLI's stream-json output. Members whose shape
// varies with the type are left raw.
type claudeEvent struct {
	Type    string         `json:"type"`
	Subtype string         `json:"subtype"`
	Error   jsontext.Value `json:"error"`
	Message jsontext.Value `json:"message"`
	Event   jsontext.Value `json:"event"`

	Servers []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`

	RetryNumber  int     `json:"attempt"`
	RetryDelayMS float64 `json:"retry_delay_ms"`
	RetryStatus  int     `json:"error_status"`
	Limit        struct {
		Status   string  `json:"status"`
		ResetsAt float64 `json:"resetsAt"`
	} `json:"rate_limit_info"`
}

type claudeMessage struct {
	Content []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"content"`
}

type claudeStreamEvent struct {
	Type  string `json:"type"`
	Delta struct {
		Text string `json:"text"`
	} `json:"delta"`
}

type claudeResult struct {
	Subtype   string   `json:"subtype"`
	IsError   bool     `json:"is_error"`
	Text      string   `json:"result"`
	Errors    []string `json:"errors"`
	Status    int      `json:"api_error_status"`
	Error     string   `json:"api_error"`
	ErrorType string   `json:"api_error_type"`
	Usage     struct {
		Input      int64 `json:"input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		Output     int64 `json:"output_tokens"`
	} `json:"usage"`
}

// claudeRun is what the CLI has told so far.
type claudeRun struct {
	*asking

	needsBridge bool // until the CLI has listed it
	streaming   bool // text comes in deltas, which each whole message repeats
	openCalls   int
	succeeded   bool

	errorKind, errorText string
	limitEnds            time.Time
}

var errBridgeUnlisted = fail(CodeBridgeUnavailable, "was stopped, since the Claude CLI does not list the server %s", BridgeName)

func (r *claudeRun) add(line []byte) error {
	event, err := decode[claudeEvent](line)
	if err != nil {
		return err
	}
	switch event.Type {
	case "system":
		return r.addSystem(event)
	case "rate_limit_event":
		if event.Limit.Status == "rejected" {
			r.limitEnds = time.Unix(int64(event.Limit.ResetsAt), 0)
		}
	case "stream_event":
		if part, _ := decode[claudeStreamEvent](event.Event); part.Type == "content_block_delta" && part.Delta.Text != "" {
			r.streaming = true
			return r.speak(part.Delta.Text)
		}
	case "assistant", "user":
		return r.addMessage(event)
	case "result":
		return r.addResult(line)
	}
	return nil
}

func (r *claudeRun) speak(delta string) error {
	if r.needsBridge {
		return errBridgeUnlisted
	}
	return r.say(delta)
}

func (r *claudeRun) addSystem(event claudeEvent) error {
	switch event.Subtype {
	case "init":
		return r.checkBridge(event)
	case "api_retry":
		return r.checkRetry(event)
	}
	return nil
}

// checkRetry takes a retry for the failure behind it. Only a lost connection gets
// a second try, and not after text, which the model would say again.
func (r *claudeRun) checkRetry(event claudeEvent) error {
	if event.RetryStatus == 0 {
		if event.RetryNumber > 1 || r.said.Len() > 0 {
			return fail(CodeUnreachable, "cannot be reached, or broke off its answer")
		}
		return nil
	}
	told := refusal{status: event.RetryStatus, kind: string(event.Error)}
	// Its own first pause is about half a second, so a longer one comes from Retry-After.
	if delay := time.Duration(event.RetryDelayMS) * time.Millisecond; delay >= time.Second && event.RetryNumber <= 1 {
		told.retryAfter = delay
	}
	return r.classify(told)
}

// classify knows a plan's limit from a rate limit, though both come as 429.
func (r *claudeRun) classify(told refusal) *failure {
	if wait := time.Until(r.limitEnds); wait > 0 && told.status == http.StatusTooManyRequests {
		told.kind, told.retryAfter = "usage_limit", wait
	}
	return classify(told)
}

// checkBridge is needed because the CLI goes on without a server that failed.
func (r *claudeRun) checkBridge(event claudeEvent) error {
	for _, server := range event.Servers {
		if server.Name != BridgeName {
			continue
		}
		if server.Status != "connected" && server.Status != "pending" {
			return fail(CodeBridgeUnavailable, "was stopped, since the Claude CLI cannot use the server %s", BridgeName).quoting(server.Status)
		}
		r.needsBridge = false
	}
	if r.needsBridge {
		return errBridgeUnlisted
	}
	return nil
}

func (r *claudeRun) addMessage(event claudeEvent) (err error) {
	message, _ := decode[claudeMessage](event.Message) // a user's content may be a plain string
	for _, block := range message.Content {
		switch {
		case event.Error.Kind() == '"': // the CLI words its errors as messages from the model
			r.errorKind, r.errorText = string(event.Error), block.Text
		case block.Type == "tool_use":
			r.openCalls++
			err = r.countCall()
		case block.Type == "tool_result":
			r.openCalls--
		case block.Type == "text" && event.Type == "assistant" && !r.streaming:
			err = r.speak(block.Text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *claudeRun) addResult(line []byte) error {
	result, err := decode[claudeResult](line)
	if err != nil {
		return err
	}
	r.openCalls = 0
	r.attempt.InputTokens = result.Usage.Input + result.Usage.CacheWrite + result.Usage.CacheRead
	r.attempt.OutputTokens = result.Usage.Output
	if result.IsError || strings.HasPrefix(result.Subtype, "error") {
		told := r.refusal(cmp.Or(result.Text, strings.Join(result.Errors, "; "), result.Subtype))
		told.status, told.kind = result.Status, strings.Join([]string{told.kind, result.Error, result.ErrorType}, " ")
		return r.classify(told)
	}
	r.succeeded = true
	if r.said.Len() == 0 {
		return r.speak(result.Text)
	}
	return nil
}

// refusal prefers the error that the CLI announced to the words given.
func (r *claudeRun) refusal(words string) refusal {
	return refusal{kind: r.errorKind, message: cmp.Or(r.errorText, words)}
}
