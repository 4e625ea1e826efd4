// Command fantasy is the benchmark's client for the agent of charm.land/fantasy.
package main

import (
	"context"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/anthropic"

	"github.com/fixpoint/fixpoint/bench/work"
)

func main() { work.Main(connect) }

func connect(job work.Job) (work.Run, error) {
	provider, err := anthropic.New(anthropic.WithBaseURL(job.URL), anthropic.WithAPIKey(work.APIKey))
	if err != nil {
		return nil, err
	}
	model, err := provider.LanguageModel(context.Background(), work.Model)
	if err != nil {
		return nil, err
	}
	tools := make([]fantasy.AgentTool, work.Tools)
	for n := range tools {
		tools[n] = fantasy.NewAgentTool(work.ToolName(n), work.Description, look)
	}
	agent := fantasy.NewAgent(model, fantasy.WithSystemPrompt(work.System), fantasy.WithTools(tools...),
		fantasy.WithMaxOutputTokens(work.MaxTokens), fantasy.WithStopConditions(fantasy.StepCountIs(work.MaxTurns)))

	return func(ctx context.Context, hear func(string)) (string, error) {
		if !job.Listen {
			return textOf(agent.Generate(ctx, fantasy.AgentCall{Prompt: work.Prompt}))
		}
		return textOf(agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: work.Prompt, OnTextDelta: func(_, text string) error {
			hear(text)
			return nil
		}}))
	}, nil
}

func look(_ context.Context, in work.Input, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
	return fantasy.NewTextResponse(work.Result(in)), nil
}

func textOf(result *fantasy.AgentResult, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return result.Response.Content.Text(), nil
}
