package work

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Job is a client's one argument, as JSON.
type Job struct {
	URL string
	// WarmURL, if set, serves a short run that is not measured.
	WarmURL string
	// Listen asks for a stream, whose text is passed on as it comes.
	Listen  bool
	Threads bool
	// Store and RunID make Fixpoint's runs durable and masked.
	Store, RunID string

	// AtOnce runs make a batch. Batches repeat until they have used MinCPU.
	AtOnce int
	MinCPU time.Duration
	// Profile, if set, is the file for a CPU profile.
	Profile string
}

// A Report is what a client prints, as JSON.
type Report struct {
	Runs      int
	Answer    string        // the digest of every run's final text
	CPU       time.Duration // user and system, for one run
	Allocated uint64        // bytes, for one run
	PeakRSS   uint64        // bytes, for the process
}

// Run makes one whole run and returns its final text. It may be called concurrently.
// Under [Job.Listen] it passes each piece of text to hear.
type Run func(ctx context.Context, hear func(string)) (string, error)

// Main is the main function of a client.
func Main(connect func(Job) (Run, error)) {
	log.SetFlags(0)
	var job Job
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &job) != nil {
		log.Fatal("this is a part of the benchmark: use `go run .` in bench/")
	}
	report, err := measure(job, connect)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func measure(job Job, connect func(Job) (Run, error)) (report Report, err error) {
	if err := warmUp(job, connect); err != nil {
		return report, fmt.Errorf("warming up: %w", err)
	}
	run, err := connect(job)
	if err != nil {
		return report, err
	}
	if job.Profile != "" {
		file, err := os.Create(job.Profile)
		if err != nil {
			return report, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return report, err
		}
		defer pprof.StopCPUProfile()
	}

	runtime.GC()
	allocatedBefore, cpuBefore := allocated(), cpu()
	for report.Runs == 0 || cpu()-cpuBefore < job.MinCPU {
		answers, err := batch(job, run)
		if err != nil {
			return report, err
		}
		for _, answer := range answers {
			if report.Runs > 0 && answer != report.Answer {
				return report, fmt.Errorf("one run answered %s, and another %s", report.Answer, answer)
			}
			report.Answer = answer
			report.Runs++
		}
	}
	report.CPU = (cpu() - cpuBefore) / time.Duration(report.Runs)
	report.Allocated = (allocated() - allocatedBefore) / uint64(report.Runs)
	report.PeakRSS = peakRSS()
	return report, nil
}

// warmUp pays for what a process does only once, such as reflecting on types.
func warmUp(job Job, connect func(Job) (Run, error)) error {
	if job.WarmURL == "" {
		return nil
	}
	job.URL, job.AtOnce = job.WarmURL, 1
	run, err := connect(job)
	if err == nil {
		_, err = batch(job, run)
	}
	return err
}

// batch makes runs at once, and returns the digests of their answers.
func batch(job Job, run Run) ([]string, error) {
	answers := make([]string, max(1, job.AtOnce))
	group, ctx := errgroup.WithContext(context.Background())
	for i := range answers {
		group.Go(func() error {
			var heard int
			text, err := run(ctx, func(piece string) { heard += len(piece) })
			if err == nil && job.Listen && heard != len(text) {
				return errors.New("the text was not passed on as it came")
			}
			answers[i] = Digest(text)
			return err
		})
	}
	return answers, group.Wait()
}

func usage() (u syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // cannot fail with these arguments
	return u
}

func cpu() time.Duration {
	u := usage()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

// peakRSS prefers /proc, because Linux counts the parent's memory in ru_maxrss.
func peakRSS() uint64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes uint64
	if _, err := fmt.Sscan(line, &kilobytes); err == nil {
		return kilobytes << 10
	}
	return uint64(usage().Maxrss) // in bytes on macOS
}
