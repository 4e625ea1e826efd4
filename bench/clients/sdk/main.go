// Command sdk is the benchmark's client for the tool runner of Anthropic's Go SDK.
package main

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/fixpoint/fixpoint/bench/work"
)

func main() { work.Main(connect) }

func connect(job work.Job) (work.Run, error) {
	client := anthropic.NewClient(option.WithBaseURL(job.URL), option.WithAPIKey(work.APIKey))
	tools := make([]anthropic.BetaTool, work.Tools)
	for n := range tools {
		var err error
		if tools[n], err = toolrunner.NewBetaToolFromJSONSchema(work.ToolName(n), work.Description, look); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, hear func(string)) (string, error) {
		params := anthropic.BetaToolRunnerParams{
			BetaMessageNewParams: anthropic.BetaMessageNewParams{
				Model:     work.Model,
				MaxTokens: work.MaxTokens,
				System:    []anthropic.BetaTextBlockParam{{Text: work.System}},
				Messages:  []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(work.Prompt))},
			},
			MaxIterations: work.MaxTurns,
			DisableThread: !job.Threads,
		}
		if job.Listen {
			return textOf(stream(ctx, client.Beta.Messages.NewToolRunnerStreaming(tools, params), hear))
		}
		return textOf(client.Beta.Messages.NewToolRunner(tools, params).RunToCompletion(ctx))
	}, nil
}

func look(_ context.Context, in work.Input) (anthropic.BetaToolResultBlockParamContentUnion, error) {
	return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: work.Result(in)}}, nil
}

func stream(ctx context.Context, runner *anthropic.BetaToolRunnerStreaming, hear func(string)) (*anthropic.BetaMessage, error) {
	for events, err := range runner.AllStreaming(ctx) {
		if err != nil {
			return nil, err
		}
		for event, err := range events {
			if err != nil {
				return nil, err
			}
			hear(event.Delta.Text)
		}
	}
	return runner.LastMessage(), nil
}

func textOf(message *anthropic.BetaMessage, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return message.Content[0].Text, nil
}
