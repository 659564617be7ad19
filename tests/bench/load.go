// Package bench measures Dewee beside other stacks in one run; docs/developing/benchmarks.md
// has the method. A call is counted only if its reply holds the expected result.
package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// call is one HTTP request as it goes on the wire, and text that its reply must hold.
type call struct{ request, want []byte }

// generator sends calls in turn, each connection waiting for one reply before
// its next request. It shares the cores with what it measures, so it runs on one
// thread and reads replies without net/http, which would cost as much as a server.
type generator struct {
	address string
	calls   []call
	next    atomic.Int64 // carries over between runs, so that short ones do not repeat the same calls
}

// run keeps the connections busy for the duration and waits for the last
// replies. It returns the latency of each call, sorted, and the time taken.
func (g *generator) run(connections int, duration time.Duration) ([]time.Duration, time.Duration, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	conns := make([]net.Conn, connections)
	for i := range conns {
		conn, err := net.Dial("tcp", g.address)
		if err != nil {
			return nil, 0, err
		}
		defer conn.Close()
		conns[i] = conn
	}
	latencies, failures := make([][]time.Duration, connections), make([]error, connections)
	var workers sync.WaitGroup
	start := time.Now()
	for i, conn := range conns {
		workers.Go(func() { latencies[i], failures[i] = g.drive(conn, start.Add(duration)) })
	}
	workers.Wait()
	elapsed := time.Since(start)
	for _, err := range failures {
		if err != nil {
			return nil, 0, err
		}
	}
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return all, elapsed, nil
}

func (g *generator) drive(conn net.Conn, until time.Time) (latencies []time.Duration, err error) {
	if err := conn.SetDeadline(until.Add(time.Minute)); err != nil {
		return nil, err
	}
	replies := bufio.NewReaderSize(conn, 64<<10)
	var body bytes.Buffer
	for sent := time.Now(); latencies == nil || sent.Before(until); sent = time.Now() {
		call := g.calls[g.next.Add(1)%int64(len(g.calls))]
		if _, err := conn.Write(call.request); err != nil {
			return nil, err
		}
		ok, err := readReply(replies, &body)
		if err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(sent))
		if !ok || !bytes.Contains(body.Bytes(), call.want) || bytes.Contains(body.Bytes(), []byte(`"isError":true`)) {
			return nil, fmt.Errorf("not the expected result: %.500s", &body)
		}
	}
	return latencies, nil
}

// readReply reads one HTTP/1.1 response's body, and reports whether its status is 200.
func readReply(replies *bufio.Reader, body *bytes.Buffer) (ok bool, err error) {
	line, err := replies.ReadSlice('\n')
	ok = bytes.HasPrefix(line, []byte("HTTP/1.1 200 "))
	length := -1
	for err == nil && len(line) > len("\r\n") {
		line, err = replies.ReadSlice('\n')
		if digits, found := bytes.CutPrefix(line, []byte("Content-Length:")); found {
			length, err = strconv.Atoi(string(bytes.TrimSpace(digits)))
		}
	}
	if err != nil {
		return false, err
	}
	body.Reset()
	if length >= 0 {
		_, err = io.CopyN(body, replies, int64(length))
		return ok, err
	}
	_, err = body.ReadFrom(httputil.NewChunkedReader(replies))
	_, endErr := replies.Discard(len("\r\n"))
	return ok, errors.Join(err, endErr)
}
