package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/fixpoint/fixpoint/bench/work"
	"github.com/fixpoint/fixpoint/fixpointtest"
)

// cache measures the share of input that fixpointtest serves from its prompt cache.
func (b *bench) cache(ctx context.Context) error {
	s := script{calls: 50}
	whole, err := b.cachedRun(ctx, s, "whole", 0)
	if err != nil {
		return err
	}
	killedAt := s.calls / 2
	resumed, err := b.cachedRun(ctx, s, "resumed", killedAt)
	if err != nil {
		return fmt.Errorf("with a kill: %w", err)
	}
	b.table(fmt.Sprintf("The prompt cache in a run of %d tool turns", s.calls), [][]string{
		{"", "requests", "input tokens", "from the cache"},
		cacheRow("undisturbed", whole),
		cacheRow("killed halfway and resumed", resumed),
		cacheRow("the first request after the kill", resumed[killedAt+1:][:1]),
	})
	_, share := cached(whole)
	b.atLeast(90, share, "%", "50 turns: input read from the cache")
	_, share = cached(resumed)
	b.atLeast(90, share, "%", "50 turns, killed and resumed: input read from the cache")
	return nil
}

// cachedRun makes a durable run and returns its requests. If killAt is not 0, the
// client is killed while it waits for that turn's reply, and then started again.
func (b *bench) cachedRun(ctx context.Context, s script, id string, killAt int) ([]fixpointtest.Request, error) {
	api, gate := fixpointtest.Start(), fixpointtest.NewGate()
	defer api.Close()
	for turn := range s.calls {
		call := fixpointtest.ToolUse(work.ToolName(turn), s.input(turn))
		if turn == killAt && killAt > 0 {
			api.Add(call.Hold(gate))
		}
		api.Add(call)
	}
	api.Add(fixpointtest.Text(s.answer()))

	job := work.Job{URL: api.URL, Store: filepath.Join(b.dir, "cache.db"), RunID: id}
	if killAt > 0 {
		if err := b.killAtGate(ctx, job, gate); err != nil {
			return nil, err
		}
	}
	cmd, err := b.prepare(ctx, oursDurable, job)
	if err != nil {
		return nil, err
	}
	if _, err := reportOf(cmd); err != nil {
		return nil, err
	}
	requests := api.Requests()
	if got, want := len(requests[len(requests)-1].Messages), 1+2*s.calls; got != want {
		return nil, fmt.Errorf("the last request has %d messages, not %d", got, want)
	}
	return requests, api.Err()
}

func (b *bench) killAtGate(ctx context.Context, job work.Job, gate *fixpointtest.Gate) error {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd, err := b.prepare(ctx, oursDurable, job)
	if err != nil {
		return err
	}
	ended := make(chan error)
	go func() {
		_, err := reportOf(cmd)
		ended <- err
	}()
	select {
	case <-gate.Reached():
		kill() // with SIGKILL
		<-ended
		return nil
	case err := <-ended:
		return errors.Join(errors.New("the client ended before it could be killed"), err)
	}
}

// cached returns the requests' input tokens, and the percentage read from the cache.
func cached(requests []fixpointtest.Request) (tokens int, share float64) {
	var read int
	for _, r := range requests {
		read += r.Usage.CacheReadTokens
		tokens += r.Usage.InputTokens + r.Usage.CacheReadTokens + r.Usage.CacheWriteTokens
	}
	return tokens, 100 * ratio(read, tokens)
}

func cacheRow(name string, requests []fixpointtest.Request) []string {
	tokens, share := cached(requests)
	return []string{name, strconv.Itoa(len(requests)), strconv.Itoa(tokens), number(share) + "%"}
}
