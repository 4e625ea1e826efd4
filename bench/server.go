package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/fixpoint/fixpoint/bench/work"
)

// A server plays a script to any number of runs, and refuses a request that shows
// work left undone. It costs far less than fixpointtest, which would take the
// client's cores at these sizes.
type server struct {
	*httptest.Server
	script  script
	turns   []turn
	refusal atomic.Pointer[error]
}

type turn struct {
	reply
	requests atomic.Int64
	full     chan struct{} // closed once script.atOnce requests have come
}

func serve(s script) *server {
	srv := &server{script: s, turns: make([]turn, s.calls+1)}
	for n := range srv.turns {
		srv.turns[n].reply, srv.turns[n].full = s.reply(n), make(chan struct{})
	}
	srv.Server = httptest.NewServer(srv)
	return srv
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	t, err := s.turnOf(body.Bytes())
	if err != nil {
		s.refusal.CompareAndSwap(nil, &err)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if t.requests.Add(1) == int64(max(1, s.script.atOnce)) {
		close(t.full)
	}
	select {
	case <-t.full:
	case <-r.Context().Done():
		return
	}
	contentType, content := "application/json", t.whole
	if bytes.Contains(body.Bytes(), []byte(`"stream":true`)) {
		contentType, content = "text/event-stream", t.stream
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content) // a client that has gone reports that itself
}

// turnOf finds a request's place in the script from the last call that it names.
func (s *server) turnOf(body []byte) (*turn, error) {
	n := 0
	if at := bytes.LastIndex(body, []byte(callPrefix)); at >= 0 {
		digits, _, _ := bytes.Cut(body[at+len(callPrefix):], []byte(`"`))
		last, err := strconv.Atoi(string(digits))
		if n = last + 1; err != nil || last < 0 || n >= len(s.turns) {
			return nil, fmt.Errorf("no call had the id %s%s", callPrefix, digits)
		}
		if !bytes.Contains(body, s.turns[last].receipt) {
			return nil, fmt.Errorf("turn %d: the tool was not run on the call's input", n)
		}
	}
	results, tools := n, work.Tools
	if bytes.Contains(body, []byte(`"previous_message_id"`)) {
		results, tools = 1, 0
	}
	if got := bytes.Count(body, []byte(work.ResultEnd)); got != results {
		return nil, fmt.Errorf("turn %d: the request has %d whole results, not %d", n, got, results)
	}
	if got := bytes.Count(body, []byte(`"input_schema"`)); got != tools {
		return nil, fmt.Errorf("turn %d: the request has %d tools, not %d", n, got, tools)
	}
	return &s.turns[n], nil
}

// verify says whether the reported runs each took every turn once, and got the answer.
func (s *server) verify(report work.Report) error {
	if err := s.refusal.Load(); err != nil {
		return *err
	}
	for n := range s.turns {
		if got := s.turns[n].requests.Load(); got != int64(report.Runs) {
			return fmt.Errorf("turn %d was asked for %d times in %d runs", n, got, report.Runs)
		}
	}
	if report.Answer != work.Digest(s.script.answer()) {
		return errors.New("the answer is not the one that was sent")
	}
	return nil
}
