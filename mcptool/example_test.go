package mcptool_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fixpoint/fixpoint"
	"github.com/fixpoint/fixpoint/fixpointtest"
	"github.com/fixpoint/fixpoint/mcptool"
)

// stockServer stands for a server that runs elsewhere.
func stockServer() *mcp.Server {
	type item struct {
		SKU string `json:"sku"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "stock"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "count", Description: "Count an item in stock"},
		func(_ context.Context, _ *mcp.CallToolRequest, in item) (*mcp.CallToolResult, map[string]int, error) {
			return nil, map[string]int{in.SKU: 12}, nil
		})
	return server
}

func ExampleConnect() {
	ctx := context.Background()
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return stockServer() }, nil))
	defer remote.Close()

	stock, err := mcptool.Connect(ctx, mcptool.Server{Name: "stock", URL: remote.URL})
	if err != nil {
		log.Fatal(err)
	}
	defer stock.Close()
	for _, skipped := range stock.Skipped {
		log.Print(skipped)
	}

	// A scripted model calls the tool and repeats its result.
	model := fixpointtest.Start(
		fixpointtest.ToolUse("stock__count", `{"sku": "A-7"}`),
		fixpointtest.Func(func(r fixpointtest.Request) fixpointtest.Reply {
			return fixpointtest.Text("In stock: " + r.Results()[0].Text)
		}),
	)
	defer model.Close()

	runner := &fixpoint.Runner{Client: model.Client(), Model: "claude-opus-5-5", Tools: stock.Tools()}
	result, err := runner.Run(ctx, "How many of A-7 do we have?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
	// Output: In stock: {"A-7":12}
}

func ExampleFromSession() {
	ctx := context.Background()
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	if _, err := stockServer().Connect(ctx, serverEnd, nil); err != nil {
		log.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "shop"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	stock, err := mcptool.FromSession(ctx, "stock", session, fixpoint.NeedsApproval())
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range stock.Tools() {
		fmt.Println(tool.Name()+":", tool.Description())
	}
	// Output: stock__count: Count an item in stock
}
