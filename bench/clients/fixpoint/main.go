// Command fixpoint is the benchmark's client for Fixpoint's runner, with its defaults.
package main

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/fixpoint/fixpoint"
	"github.com/fixpoint/fixpoint/bench/work"
	"github.com/fixpoint/fixpoint/mask"
	"github.com/fixpoint/fixpoint/store"
)

func main() { work.Main(connect) }

func connect(job work.Job) (work.Run, error) {
	runner := &fixpoint.Runner{
		Client:   anthropic.NewClient(option.WithBaseURL(job.URL), option.WithAPIKey(work.APIKey)),
		Model:    work.Model,
		System:   work.System,
		MaxTurns: work.MaxTurns,
		Threads:  job.Threads,
	}
	for n := range work.Tools {
		runner.Tools = append(runner.Tools, fixpoint.NewTool(work.ToolName(n), work.Description,
			func(_ context.Context, in work.Input) (string, error) { return work.Result(in), nil }))
	}
	if job.Store != "" {
		journal, err := store.Open(context.Background(), job.Store)
		if err != nil {
			return nil, err
		}
		runner.Store, runner.Mask = journal, mask.Secrets()
	}
	return func(ctx context.Context, hear func(string)) (string, error) {
		var options []fixpoint.RunOption
		if job.RunID != "" {
			options = append(options, fixpoint.WithRunID(job.RunID))
		}
		if job.Listen {
			options = append(options, fixpoint.WithEvents(func(e fixpoint.Event) {
				if e.Kind == fixpoint.EventText {
					hear(e.Text)
				}
			}))
		}
		result, err := runner.Run(ctx, work.Prompt, options...)
		return result.Text(), err
	}, nil
}
