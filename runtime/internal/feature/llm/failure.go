package llm

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// The classes of failure, after which a model cools down.
const (
	CodeAuthentication = "model_authentication"
	CodeUsageLimit     = "model_usage_limit"
	CodeRateLimit      = "model_rate_limit"
	CodeOverloaded     = "model_overloaded"
	CodeTimeout        = "model_timeout"
	CodeUnknownModel   = "model_unknown"
	CodeUnreachable    = "model_unreachable"
)

// The failures that say nothing about the next turn.
const (
	CodeRefused        = "model_refused"
	CodeBadOutput      = "model_bad_output"
	CodeFailed         = "model_failed"
	CodeCLIUnavailable = "claude_cli_unavailable"
	CodeCLIBusy        = "claude_cli_busy"
)

// The failures that end a turn, whatever models are left.
const (
	CodeNoModel           = "no_model"
	CodeBridgeUnavailable = "mcp_bridge_unavailable"
	CodeTooManyToolCalls  = "too_many_tool_calls"
	CodeOutputTooLong     = "output_too_long"
)

// These are found on attempts only.
const (
	CodeCoolingDown = "model_cooling_down"
	CodeStopped     = "model_stopped"
)

// A failure is why one model gave no answer.
type failure struct {
	code       string
	what       string // continues the model's name
	quote      string // the provider's own words
	retryAfter time.Duration
}

func fail(code, format string, args ...any) *failure {
	return &failure{code: code, what: fmt.Sprintf(format, args...)}
}

func (f *failure) Error() string { return f.what }

func (f *failure) final() bool {
	return f.code == CodeBridgeUnavailable || f.code == CodeTooManyToolCalls || f.code == CodeOutputTooLong
}

func (f *failure) quoting(words string) *failure {
	quoted := *f
	quoted.quote = words
	return &quoted
}

// masking takes secrets out of the quote, since providers repeat a key that they refuse.
func (f *failure) masking(secrets []string) *failure {
	quote := f.quote
	for _, secret := range secrets {
		if secret != "" {
			quote = strings.ReplaceAll(quote, secret, "[hidden]")
		}
	}
	return f.quoting(quote)
}

func (f *failure) fault(label string) *fault.Error {
	message := label + " " + f.what
	if quote := strings.Join(strings.Fields(text.Clip(f.quote, 400)), " "); quote != "" {
		message += " (" + quote + ")"
	}
	return fault.New(fault.KindUnavailable, f.code, "%s", message)
}

// A refusal is an error as a provider reports it, over HTTP or through the CLI.
type refusal struct {
	status     int    // 0 if unknown
	kind       string // its words for programs
	message    string
	retryAfter time.Duration
}

// A class is recognised by its HTTP statuses, or else by its words.
type class struct {
	code, what string
	cooldown   time.Duration
	statuses   []int
	words      *regexp.Regexp
	disguised  bool // providers also report it as a 400, 403 or 429
}

var classes = []class{
	{
		code: CodeUsageLimit, what: "has reached its account's usage limit", cooldown: 30 * time.Minute,
		statuses: []int{http.StatusPaymentRequired}, disguised: true,
		words: regexp.MustCompile(`insufficient.(quota|credit|balance)|billing.(error|hard)|credit balance|(usage|spend|spending).limit|hit your.{0,20} limit|(hour|weekly) limit reached`),
	},
	{
		code: CodeUnknownModel, what: "is not a model that its provider knows, or the base URL is wrong", cooldown: 10 * time.Minute,
		statuses: []int{http.StatusNotFound}, disguised: true,
		words: regexp.MustCompile(`model.not.found|(unknown|invalid).model|not a valid model|model not exist`),
	},
	{
		code: CodeAuthentication, what: "did not accept the provider's key", cooldown: 10 * time.Minute,
		statuses: []int{http.StatusUnauthorized, http.StatusForbidden}, disguised: true,
		words: regexp.MustCompile(`authentication.(error|failed)|(invalid|incorrect|valid).(x.)?api.key|api key not valid|not logged in|token has expired`),
	},
	{
		code: CodeRateLimit, what: "is over its rate limit", cooldown: 30 * time.Second,
		statuses: []int{http.StatusTooManyRequests},
		words:    regexp.MustCompile(`rate.limit|too many requests`),
	},
	{
		code: CodeTimeout, what: "did not answer in time", cooldown: 30 * time.Second,
		statuses: []int{http.StatusRequestTimeout, http.StatusGatewayTimeout, 524},
		words:    regexp.MustCompile(`timed out|timeout`),
	},
	{
		code: CodeUnreachable, what: "cannot be reached", cooldown: 15 * time.Second,
		words: regexp.MustCompile(`connection.(failed|error)|unable to connect`),
	},
	{
		code: CodeOverloaded, what: "is overloaded or down", cooldown: 15 * time.Second,
		statuses: []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, 529},
		words:    regexp.MustCompile(`overloaded|server.error`),
	},
}

// classify takes the first class that fits.
func classify(r refusal) *failure {
	words := strings.ToLower(r.kind + " " + r.message)
	failed := &failure{code: CodeFailed, what: "failed", quote: r.message, retryAfter: r.retryAfter}
	if r.status != 0 {
		failed.code, failed.what = CodeRefused, fmt.Sprintf("refused the request with status %d", r.status)
	}
	if r.status == http.StatusForbidden && strings.Contains(words, "flagged") {
		return failed // one user's message, and no reason to cool anything down
	}
	vague := r.status == http.StatusBadRequest || r.status == http.StatusForbidden || r.status == http.StatusTooManyRequests
	for _, c := range classes {
		byWords := r.status == 0 || (vague && c.disguised)
		if slices.Contains(c.statuses, r.status) || (byWords && c.words.MatchString(words)) {
			failed.code, failed.what = c.code, c.what
			break
		}
	}
	return failed
}
