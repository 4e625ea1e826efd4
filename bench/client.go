package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/fixpoint/fixpoint/bench/work"
)

// A client is a program under clients/, in one of its modes.
type client struct {
	name, program    string
	threads, journal bool
}

var (
	ours         = client{name: "Fixpoint", program: "fixpoint"}
	oursThreaded = client{name: "Fixpoint, threads", program: "fixpoint", threads: true}
	oursDurable  = client{name: "Fixpoint, journal and masking", program: "fixpoint", journal: true}
	sdkDefault   = client{name: "SDK runner, default", program: "sdk", threads: true}
	sdkPlain     = client{name: "SDK runner, DisableThread", program: "sdk"}
	fantasy      = client{name: "Fantasy", program: "fantasy"}
	floor        = client{name: "floor", program: "floor"}

	peers = []client{sdkDefault, sdkPlain, fantasy}
)

// Amounts of a client's CPU time.
const (
	sampleCPU  = 300 * time.Millisecond // runs repeat for this long in one sample,
	profileCPU = 3 * time.Second        // or this long under a profile
	enoughCPU  = 4 * time.Second        // a slow client gives no more samples past this
)

// figures are the medians of each client's samples.
type figures map[client]work.Report

// bestPeer returns the lowest of the peers' values for one figure.
func bestPeer[F time.Duration | uint64](f figures, figure func(work.Report) F) F {
	best := figure(f[peers[0]])
	for _, peer := range peers {
		best = min(best, figure(f[peer]))
	}
	return best
}

func cpuOf(r work.Report) time.Duration { return r.CPU }
func peakOf(r work.Report) uint64       { return r.PeakRSS }

// compare runs a script through the clients and prints a table, with ratios to the first.
// They take turns, so that a change in the machine's load falls on them all.
func (b *bench) compare(ctx context.Context, title string, s script, clients ...client) (figures, error) {
	samples := map[client][]work.Report{}
	for range b.samples {
		for _, c := range clients {
			if len(samples[c]) > 0 && samples[c][0].CPU*time.Duration(samples[c][0].Runs*len(samples[c])) > enoughCPU {
				continue
			}
			report, err := b.sample(ctx, title, s, c)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", title, c.name, err)
			}
			samples[c] = append(samples[c], report)
		}
	}
	f := figures{}
	rows := [][]string{{"", "CPU ms a run", "ratio", "MB allocated", "ratio", "peak MB", "ratio"}}
	for _, c := range clients {
		r := work.Report{
			CPU:       median(samples[c], cpuOf),
			Allocated: median(samples[c], func(r work.Report) uint64 { return r.Allocated }),
			PeakRSS:   median(samples[c], peakOf),
		}
		f[c] = r
		first := f[clients[0]]
		rows = append(rows, []string{
			c.name, milliseconds(r.CPU), number(ratio(r.CPU, first.CPU)),
			megabytes(r.Allocated), number(ratio(r.Allocated, first.Allocated)),
			megabytes(r.PeakRSS), number(ratio(r.PeakRSS, first.PeakRSS)),
		})
	}
	b.table(title, rows)
	return f, nil
}

var notInFileName = regexp.MustCompile(`\W+`)

// sample starts a client's process against a fresh server, and checks its work.
func (b *bench) sample(ctx context.Context, title string, s script, c client) (work.Report, error) {
	srv, warm := serve(s), serve(script{calls: 2})
	defer srv.Close()
	defer warm.Close()
	job := work.Job{URL: srv.URL, WarmURL: warm.URL, Listen: s.deltas+s.inputBytes > 0, AtOnce: s.atOnce}
	if !b.quick && s.atOnce == 0 {
		job.MinCPU = sampleCPU
	}
	if b.profiles != "" && c.program == ours.program {
		job.Profile = filepath.Join(b.profiles, notInFileName.ReplaceAllString(title+" "+c.name, "-")+".pprof")
		if job.MinCPU > 0 {
			job.MinCPU = profileCPU
		}
	}
	if c.journal {
		dir, err := os.MkdirTemp(b.dir, "store-")
		if err != nil {
			return work.Report{}, err
		}
		job.Store = dir
	}
	cmd, err := b.prepare(ctx, c, job)
	if err != nil {
		return work.Report{}, err
	}
	report, err := reportOf(cmd)
	if err != nil {
		return report, err
	}
	return report, srv.verify(report)
}

func (b *bench) prepare(ctx context.Context, c client, job work.Job) (*exec.Cmd, error) {
	program, err := b.build(ctx, "bench/clients/"+c.program)
	job.Threads = c.threads
	return b.command(ctx, "", program, encode(job)), err
}

func reportOf(cmd *exec.Cmd) (report work.Report, err error) {
	printed, err := output(cmd, 0)
	if err == nil {
		err = json.Unmarshal(printed, &report)
	}
	return report, err
}
