// Package web is the dashboard and its JSON API. Pages are rendered on the server
// from what the API returns; a small script keeps them live, and acts through the API.
package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/fixpoint/fixpoint/internal/dispatch"
	"github.com/fixpoint/fixpoint/internal/journal"
	"github.com/fixpoint/fixpoint/internal/serve"
)

// Options are what a dashboard needs.
type Options struct {
	// Engine must have no Approver, so that what needs approval is parked.
	Engine *dispatch.Engine
	// Project has the loops to show. It may be nil.
	Project *serve.Project
	// Workers is set if the project's workers go on with runs that are approved
	// or resumed. Otherwise the server drives them itself.
	Workers bool
	// Token opens everything. An empty one opens nothing.
	Token string
	// Hosts are the names to answer to, besides localhost and IP addresses.
	Hosts []string
	// Notice is shown at the top of every page.
	Notice string
}

// A Server is the dashboard as an [http.Handler].
type Server struct {
	options Options
	journal *journal.Journal
	driver  *driver
	handler http.Handler
}

// New returns a dashboard. The caller closes it.
func New(options Options) *Server {
	s := &Server{options: options, journal: options.Engine.Journal, driver: newDriver(options.Engine)}
	s.handler = s.guard(s.routes())
	return s
}

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/runs", s.streamRuns)
	return mux
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Close interrupts the runs that the server is driving, and waits until they have saved their place.
func (s *Server) Close() { s.driver.close() }

// Serve answers on a listener until ctx ends, and then closes the server.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer s.Close()
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
