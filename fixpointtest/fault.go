package fixpointtest

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// streamFault says how a reply breaks off.
type streamFault struct {
	kind  faultKind
	after int // events sent first
	err   *apiError
}

type faultKind int

const (
	noFault faultKind = iota
	faultError
	faultCut
	faultDrop
	faultStall
)

// partialInput is the key under which a scripted block holds cut-off input.
const partialInput = "fixpointtest_partial_input"

// Error replies with an API error of the type that goes with the status.
func Error(status int, message string) Reply {
	return Reply{failure: &apiError{status: status, message: message}}
}

// Overloaded replies with status 529.
func Overloaded() Reply {
	return Error(statusOverloaded, "Overloaded")
}

// RateLimited replies with status 429 and a retry-after header.
func RateLimited(retryAfter time.Duration) Reply {
	return Error(http.StatusTooManyRequests, "This request would exceed your organization's rate limit").
		Header("retry-after", strconv.FormatFloat(retryAfter.Seconds(), 'f', -1, 64))
}

// SpendCap replies with the 429 that no retry will cure.
func SpendCap() Reply {
	return Error(http.StatusTooManyRequests, "Your organization has reached its monthly spend limit").
		Code("enforced_spend_limit_reached")
}

// Code sets error.details.error_code on a reply made by [Error]. It panics on
// any other reply.
func (r Reply) Code(code string) Reply {
	if r.failure == nil {
		panic("fixpointtest: Code needs a reply made by Error")
	}
	r.failure = r.failure.withCode(code)
	return r
}

// Drop closes the connection without a response.
func Drop() Reply {
	return Reply{drop: true}
}

// CutToolUse replies with a call that max_tokens cut off. A stream carries
// partialJSON as the input; a JSON reply carries it if it is valid, or else {}.
func CutToolUse(name, partialJSON string) Reply {
	block := fields{"type": "tool_use", "name": name, "input": fields{}, partialInput: partialJSON}
	return Reply{blocks: []string{encode(block)}}
}

// ErrorAfter sends n events and then an error event, of the type that goes with
// the status: 529 gives overloaded_error. A request that does not stream gets
// the status itself.
//
// Here and in CutAfter, DropAfter and StallAfter, a negative n counts from the
// end, and message_stop is never sent. A reply of one short text has six
// events, and its text is in the third.
func (r Reply) ErrorAfter(n, status int) Reply {
	r.fault = streamFault{faultError, n, &apiError{status: status, message: "The reply failed part of the way through"}}
	return r
}

// CutAfter sends n events and ends the response cleanly. A request that does
// not stream gets half of the body.
func (r Reply) CutAfter(n int) Reply {
	r.fault = streamFault{kind: faultCut, after: n}
	return r
}

// DropAfter is like CutAfter, but breaks the connection.
func (r Reply) DropAfter(n int) Reply {
	r.fault = streamFault{kind: faultDrop, after: n}
	return r
}

// StallAfter is like CutAfter, but stays silent until the client gives up.
func (r Reply) StallAfter(n int) Reply {
	r.fault = streamFault{kind: faultStall, after: n}
	return r
}

// Pings sends n ping events after message_start, waiting before each.
func (r Reply) Pings(n int, wait time.Duration) Reply {
	r.pings, r.pingEvery = n, wait
	return r
}

// Hold sends nothing, not even headers, until the gate is released.
func (r Reply) Hold(gate *Gate) Reply {
	r.gate = gate
	return r
}

// A Gate holds replies back, so that a test can act while a request is in flight.
type Gate struct {
	reached, released chan struct{}
	reach, release    sync.Once
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	return &Gate{reached: make(chan struct{}), released: make(chan struct{})}
}

// Reached is closed once a request has come to the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release lets waiting and later replies through.
func (g *Gate) Release() { g.release.Do(func() { close(g.released) }) }

// wait reports whether the gate opened before gone was closed.
func (g *Gate) wait(gone <-chan struct{}) bool {
	g.reach.Do(func() { close(g.reached) })
	select {
	case <-g.released:
		return true
	case <-gone:
		return false
	}
}

const statusOverloaded = 529

// apiError is an error as the API reports it.
type apiError struct {
	status  int
	message string
	details fields
	routine bool // a correct client meets it and recovers, so it fails no test
}

// invalid returns the API's 400.
func invalid(format string, args ...any) *apiError {
	return &apiError{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

func (e apiError) withCode(code string) *apiError {
	e.details = fields{"error_code": code}
	return &e
}

func (e apiError) asRoutine() *apiError {
	e.routine = true
	return &e
}

func (e *apiError) body(requestID string) string {
	detail := fields{"type": errorType(e.status), "message": e.message}
	if e.details != nil {
		detail["details"] = e.details
	}
	return encode(fields{"type": "error", "error": detail, "request_id": requestID})
}

func errorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusPaymentRequired:
		return "billing_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusGatewayTimeout:
		return "timeout_error"
	case http.StatusServiceUnavailable, statusOverloaded:
		return "overloaded_error"
	}
	if status >= http.StatusInternalServerError {
		return "api_error"
	}
	return "invalid_request_error"
}
