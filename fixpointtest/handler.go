package fixpointtest

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.serveMessages)
	mux.HandleFunc("POST /v1/messages/count_tokens", serveTokenCount)
	mux.HandleFunc("/", func(w http.ResponseWriter, call *http.Request) {
		respond(w, call).error(&apiError{status: http.StatusNotFound, message: "Not found"})
	})
	return mux
}

func respond(w http.ResponseWriter, call *http.Request) responder {
	out := responder{call.Context(), w, newID("req")}
	w.Header().Set("request-id", out.id)
	return out
}

func readRequest(call *http.Request) (*request, *apiError) {
	body, err := io.ReadAll(io.LimitReader(call.Body, maxBody+1))
	if err != nil {
		panic(http.ErrAbortHandler) // the client has gone
	}
	if refusal := checkBody(body); refusal != nil {
		return &request{Request: Request{Header: call.Header, Body: string(body)}}, refusal
	}
	return parseRequest(call.Header, string(body)), nil
}

func serveTokenCount(w http.ResponseWriter, call *http.Request) {
	out := respond(w, call)
	r, refusal := readRequest(call)
	if refusal != nil {
		out.error(refusal)
		return
	}
	out.body(rawBody{http.StatusOK, contentJSON, encode(fields{"input_tokens": r.tokens()})}, Reply{})
}

func (s *Server) serveMessages(w http.ResponseWriter, call *http.Request) {
	out := respond(w, call)
	r, refusal := readRequest(call)
	if refusal == nil {
		refusal = s.validate(r)
	}
	reply := s.admit(r, refusal).resolve(r.Request)
	abandoned := reply.gate != nil && !reply.gate.wait(out.ctx.Done())
	if reply.failure != nil {
		s.leaveThread(r, threadOpen)
	} else {
		s.leaveThread(r, threadContinued)
	}
	maps.Copy(w.Header(), reply.header)
	switch {
	case abandoned, reply.drop:
		panic(http.ErrAbortHandler)
	case reply.failure != nil:
		out.error(reply.failure)
	default:
		response := s.answer(r, reply)
		s.noteSent(response)
		out.body(response, reply)
	}
}

// admit records the request, and returns its refusal or the script's next reply.
func (s *Server) admit(r *request, refusal *apiError) (reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.index = len(s.requests)
	if refusal == nil && len(s.script) == 0 {
		refusal = invalid("fixpointtest: the script has no reply left")
	}
	if refusal != nil {
		r.Refusal, reply = refusal.message, Reply{failure: refusal}
		if !refusal.routine {
			s.problems = append(s.problems, fmt.Errorf("fixpointtest: request %d was refused: %s", r.index+1, refusal.message))
		}
	} else if reply = s.script[0]; reply.repeat == 0 {
		s.script = s.script[1:]
	} else if reply.repeat > 0 {
		s.script[0].repeat--
	}
	s.requests = append(s.requests, r.Request)
	return reply
}

// answer renders the reply in the form that the request asked for.
func (s *Server) answer(r *request, reply Reply) rawBody {
	if reply.raw != nil {
		return *reply.raw
	}
	m := compose(reply, r)
	s.remember(r, reply, m)
	if r.Stream {
		return rawBody{http.StatusOK, contentSSE, strings.Join(m.events(reply.chunk), "")}
	}
	return rawBody{http.StatusOK, contentJSON, m.json()}
}

// remember prices the message, and keeps what later requests can refer to.
func (s *Server) remember(r *request, reply Reply, m *message) {
	prefixes := r.prefixes()
	r.prompt = nil // a thread keeps the request
	if m.stop == "pause_turn" {
		s.paused.Store(Message{Content: m.content}.last().Text, true)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[r.index].Usage = m.price(s.cache.charge(prefixes, r.model.cacheMin, s.now()), reply.usage)
	if r.has("thread") && reply.fault.kind == noFault && m.canBeContinued() {
		s.threads[m.id] = &thread{request: r, reply: m.content, made: s.now()}
	}
}
