// Weather answers a question with two tools, on Fixpoint's runner.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/fixpoint/fixpoint"
)

type Place struct {
	Location string `json:"location" jsonschema_description:"City and state, such as San Francisco, CA"`
	Unit     string `json:"unit,omitempty" jsonschema:"enum=celsius,enum=fahrenheit,default=fahrenheit"`
}

func main() {
	weather := fixpoint.NewTool("get_weather", "Get the current weather", func(_ context.Context, in Place) (string, error) {
		return fmt.Sprintf("20 degrees %s and sunny in %s", in.Unit, in.Location), nil
	})
	sum := fixpoint.NewTool("calculate_sum", "Add two integers", func(_ context.Context, in struct{ A, B int64 }) (int64, error) {
		return in.A + in.B, nil
	})
	runner := &fixpoint.Runner{Client: anthropic.NewClient(), Model: "claude-opus-5-5", Tools: []*fixpoint.Tool{weather, sum}}
	result, err := runner.Run(context.Background(), "What's the weather in Paris, and what is 15 + 27?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
}
