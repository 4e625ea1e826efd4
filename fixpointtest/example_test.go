package fixpointtest_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/fixpoint/fixpoint/fixpointtest"
)

func say(client anthropic.Client, content anthropic.ContentBlockParamUnion) string {
	reply, err := client.Messages.New(context.Background(), anthropic.MessageNewParams{
		Model: "claude-opus-5-5", MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(content)},
	})
	if err != nil {
		return err.Error()
	}
	return reply.Content[0].Text
}

func Example() {
	server := fixpointtest.Start(fixpointtest.Text("It is sunny."))
	defer server.Close()

	fmt.Println(say(server.Client(), anthropic.NewTextBlock("How is the weather?")))
	fmt.Println(server.Requests()[0].Prompt())
	// Output:
	// It is sunny.
	// How is the weather?
}

func ExampleFunc() {
	server := fixpointtest.Start(fixpointtest.Func(func(r fixpointtest.Request) fixpointtest.Reply {
		return fixpointtest.Text(strings.ToUpper(r.Prompt()))
	}).Forever())
	defer server.Close()

	fmt.Println(say(server.Client(), anthropic.NewTextBlock("echo")))
	// Output: ECHO
}

func ExampleRateLimited() {
	server := fixpointtest.Start(fixpointtest.RateLimited(time.Millisecond).Times(2), fixpointtest.Text("At last."))
	defer server.Close()

	fmt.Println(say(server.Client(option.WithMaxRetries(2)), anthropic.NewTextBlock("Hello")))
	fmt.Println(len(server.Requests()), "requests")
	// Output:
	// At last.
	// 3 requests
}

func ExampleServer_Err() {
	server := fixpointtest.Start(fixpointtest.Text("Never sent."))
	defer server.Close()

	say(server.Client(), anthropic.NewTextBlock(" "))
	fmt.Println(server.Err())
	// Output: fixpointtest: request 1 was refused: messages.0.content.0: text content blocks must contain non-whitespace text
}
