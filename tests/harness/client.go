package harness

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// httpClient leaves requests and responses untouched: it uses no proxy, follows no redirect, and
// neither requests nor decodes compression.
var httpClient = &http.Client{
	// Each request gets its own connection. DisableKeepAlives would do that too, but it sends
	// "Connection: close", and a net/http server then resets an upload that it refuses early.
	Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: -1},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       waitTimeout,
}

// Object is a JSON object to send.
type Object map[string]any

// Client sends HTTP requests to one origin. Methods such as With and As return a modified copy and
// leave the original unchanged.
type Client struct {
	tb     testing.TB
	origin string
	header http.Header
	jar    http.CookieJar // set only for a Visitor
}

// NewClient returns a client with no credential that reports failures to tb.
func NewClient(tb testing.TB, origin string) Client {
	return Client{tb: tb, origin: origin, header: http.Header{}}
}

// Client returns a client with no credential.
func (in *Instance) Client() Client { return NewClient(in.tb, in.URL) }

// Operator returns a client that authenticates with the gateway token.
func (in *Instance) Operator() Client { return in.Client().As(in.Token) }

// For returns a copy that reports failures to another test, such as a subtest.
func (c Client) For(tb testing.TB) Client {
	c.tb = tb
	return c
}

// At returns a copy that sends to another origin, such as a single runtime's.
func (c Client) At(origin string) Client {
	c.origin = origin
	return c
}

// With returns a copy that sets a header, which may be Host. An empty value removes the header,
// even one that the harness would otherwise add.
func (c Client) With(name, value string) Client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// As returns a copy that sends a bearer token.
func (c Client) As(token string) Client { return c.With("Authorization", "Bearer "+token) }

// In returns a copy that selects a tenant, by ID or slug. Use it with the gateway token.
func (c Client) In(tenant string) Client { return c.With("X-GoClaw-Tenant-Id", tenant) }

// Request builds a request. A string, []byte or io.Reader body is sent unchanged. Any other non-nil
// body is encoded as JSON.
func (c Client) Request(method, path string, body any) *http.Request {
	c.tb.Helper()
	request, err := http.NewRequest(method, c.origin+path, c.encode(body))
	if err != nil {
		c.tb.Fatal(err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name := range c.header {
		switch value := c.header.Get(name); {
		case value == "":
			request.Header.Del(name)
		case name == "Host":
			request.Host = value
		default:
			request.Header.Set(name, value)
		}
	}
	return request
}

func (c Client) encode(body any) io.Reader {
	c.tb.Helper()
	switch body := body.(type) {
	case nil:
		return nil
	case string:
		return strings.NewReader(body)
	case []byte:
		return bytes.NewReader(body)
	case io.Reader:
		return body
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		c.tb.Fatal(err)
	}
	return bytes.NewReader(encoded)
}

// Do builds a request as Request does, sends it and reads the whole response.
func (c Client) Do(method, path string, body any) *Response {
	c.tb.Helper()
	return c.Send(c.Request(method, path, body))
}

// Get is Do with GET.
func (c Client) Get(path string) *Response {
	c.tb.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Post is Do with POST.
func (c Client) Post(path string, body any) *Response {
	c.tb.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Send sends a request and reads the whole response.
func (c Client) Send(request *http.Request) *Response {
	c.tb.Helper()
	client := *httpClient
	client.Jar = c.jar
	response, err := client.Do(request)
	result := c.readResponse(response, err)
	result.Path = request.URL.RequestURI()
	return result
}

// Dial opens a connection that lasts until the test ends.
func (c Client) Dial() net.Conn {
	c.tb.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.origin, "http://"))
	if err != nil {
		c.tb.Fatal(err)
	}
	c.tb.Cleanup(func() { conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(waitTimeout)); err != nil {
		c.tb.Fatal(err)
	}
	return conn
}

// Raw sends a request with no body. Its target and extra header lines are sent byte for byte, even
// ones that net/http would normalise or reject.
func (c Client) Raw(method, target string, headerLines ...string) *Response {
	c.tb.Helper()
	built := c.Request(method, "/", nil)
	var wire strings.Builder
	wire.WriteString(method + " " + target + " HTTP/1.1\r\nHost: " + built.Host + "\r\nConnection: close\r\n")
	_ = built.Header.Write(&wire) // a strings.Builder never fails
	for _, line := range headerLines {
		wire.WriteString(line + "\r\n")
	}
	return c.Wire(wire.String() + "\r\n")
}

// Wire writes request verbatim to a new connection and reads one response.
func (c Client) Wire(request string) *Response {
	c.tb.Helper()
	conn := c.Dial()
	defer conn.Close()
	// Write in the background: a server may respond and close before it has read everything.
	go func() { _, _ = io.WriteString(conn, request) }()
	method, _, _ := strings.Cut(request, " ")
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	return c.readResponse(response, err)
}

func (c Client) readResponse(response *http.Response, err error) *Response {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.tb.Fatalf("reading a %s answer: %v", response.Status, err)
	}
	return &Response{Status: response.StatusCode, Header: response.Header, Body: string(body), tb: c.tb}
}

// Response is an HTTP response whose body has been read.
type Response struct {
	Status int
	Header http.Header
	Body   string
	// Path is the request's path and query.
	Path string

	tb testing.TB
}

// Want stops the test unless the response has this status.
func (r *Response) Want(status int) *Response {
	r.tb.Helper()
	if r.Status != status {
		r.tb.Fatalf("status %d, want %d: %.2000s", r.Status, status, r.bodyText())
	}
	return r
}

// OK stops the test unless the status is 2xx.
func (r *Response) OK() *Response {
	r.tb.Helper()
	if r.Status/100 != 2 {
		r.tb.Fatalf("status %d, want 2xx: %.2000s", r.Status, r.bodyText())
	}
	return r
}

func (r *Response) bodyText() string {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		return r.Text()
	}
	return r.Body
}

// Decode reads the body as JSON.
func (r *Response) Decode(into any) {
	r.tb.Helper()
	decode(r.tb, []byte(r.Body), into)
}

// Problem is the JSON body of an error response.
type Problem struct {
	Error string `json:"error"`
	Code  string `json:"code"`
}

// Problem decodes the body of an error response.
func (r *Response) Problem() (problem Problem) {
	r.tb.Helper()
	r.Decode(&problem)
	return problem
}

func decode(tb testing.TB, data []byte, into any) {
	tb.Helper()
	if err := json.Unmarshal(data, into); err != nil {
		tb.Fatalf("%v in %.2000s", err, data)
	}
}
