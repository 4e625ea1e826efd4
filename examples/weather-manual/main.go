// Weather-manual is examples/weather as a manual loop on the SDK, for comparison.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/anthropics/anthropic-sdk-go/v2"
)

var tools = []anthropic.ToolUnionParam{
	{OfTool: &anthropic.ToolParam{
		Name:        "get_weather",
		Description: anthropic.String("Get the current weather"),
		InputSchema: anthropic.ToolInputSchemaParam{
			Properties: map[string]any{
				"location": map[string]any{"type": "string", "description": "City and state, such as San Francisco, CA"},
				"unit":     map[string]any{"type": "string", "enum": []string{"celsius", "fahrenheit"}, "default": "fahrenheit"},
			},
			Required: []string{"location"},
		},
	}},
	{OfTool: &anthropic.ToolParam{
		Name:        "calculate_sum",
		Description: anthropic.String("Add two integers"),
		InputSchema: anthropic.ToolInputSchemaParam{
			Properties: map[string]any{"A": map[string]any{"type": "integer"}, "B": map[string]any{"type": "integer"}},
			Required:   []string{"A", "B"},
		},
	}},
}

func call(name string, input json.RawMessage) (string, error) {
	switch name {
	case "get_weather":
		in := struct{ Location, Unit string }{Unit: "fahrenheit"}
		if err := json.Unmarshal(input, &in); err != nil {
			return "", err
		}
		if in.Location == "" || in.Unit != "celsius" && in.Unit != "fahrenheit" {
			return "", errors.New("location is required, and unit is celsius or fahrenheit")
		}
		return fmt.Sprintf("20 degrees %s and sunny in %s", in.Unit, in.Location), nil
	case "calculate_sum":
		var in struct{ A, B *int64 }
		if err := json.Unmarshal(input, &in); err != nil {
			return "", err
		}
		if in.A == nil || in.B == nil {
			return "", errors.New("both A and B are required")
		}
		return fmt.Sprint(*in.A + *in.B), nil
	}
	return "", fmt.Errorf("unknown tool %q", name)
}

func main() {
	client := anthropic.NewClient()
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("What's the weather in Paris, and what is 15 + 27?"))}
	for range 10 {
		reply, err := client.Messages.New(context.Background(), anthropic.MessageNewParams{Model: "claude-opus-5-5", MaxTokens: 1024, Messages: messages, Tools: tools})
		if err != nil {
			log.Fatal(err)
		}
		var text string
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			text += block.Text
			if block.Type == "tool_use" && reply.StopReason == anthropic.StopReasonToolUse {
				output, err := call(block.Name, block.Input)
				if err != nil {
					output = err.Error()
				}
				results = append(results, anthropic.NewToolResultBlock(block.ID, output, err != nil))
			}
		}
		if reply.StopReason == anthropic.StopReasonEndTurn {
			fmt.Println(text)
			return
		}
		if len(results) == 0 {
			log.Fatalf("the model stopped early: %s", reply.StopReason)
		}
		messages = append(messages, reply.ToParam(), anthropic.NewUserMessage(results...))
	}
	log.Fatal("no answer after 10 turns")
}
