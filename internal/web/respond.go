package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/fixpoint/fixpoint/internal/dispatch"
	"github.com/fixpoint/fixpoint/internal/journal"
	"github.com/fixpoint/fixpoint/internal/journal/sqldb"
)

// A problem is an error with the status that it is answered with.
type problem struct {
	status int
	error
}

func problemf(status int, format string, args ...any) error {
	return problem{status, fmt.Errorf(format, args...)}
}

func badRequestf(format string, args ...any) error {
	return problemf(http.StatusBadRequest, format, args...)
}

func statusOf(err error) int {
	var p problem
	switch {
	case errors.As(err, &p):
		return p.status
	case errors.Is(err, journal.ErrNotFound), errors.Is(err, dispatch.ErrNoFiles):
		return http.StatusNotFound
	case errors.Is(err, journal.ErrAmbiguous):
		return http.StatusBadRequest
	case errors.Is(err, sqldb.ErrUnreachable), errors.Is(err, sqldb.ErrLocked), errors.Is(err, dispatch.ErrShutdown):
		return http.StatusServiceUnavailable
	case errors.Is(err, journal.ErrState), errors.Is(err, journal.ErrNotPending), errors.As(err, new(dispatch.Refusal)):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	writeJSON(w, statusOf(err), map[string]string{"error": err.Error()})
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // only a client that has gone makes it fail
}
