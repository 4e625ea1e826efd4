package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/fixpoint/fixpoint"
	"github.com/fixpoint/fixpoint/fixpointtest"
	"github.com/fixpoint/fixpoint/store"
)

type Service struct {
	Name string `json:"name"`
}

// A run parks for an approval, and goes on once it has one. The model is scripted.
func Example() {
	api := fixpointtest.Start(fixpointtest.ToolUse("deploy", Service{"api"}), fixpointtest.Text("The API is live."))
	defer api.Close()
	dir, _ := os.MkdirTemp("", "store")
	defer os.RemoveAll(dir)

	ctx := context.Background()
	journal, err := store.Open(ctx, filepath.Join(dir, "runs.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer journal.Close()

	deploy := fixpoint.NewTool("deploy", "Deploy a service", func(_ context.Context, s Service) (string, error) {
		fmt.Println("deploying", s.Name)
		return "deployed", nil
	}, fixpoint.NeedsApproval())
	runner := &fixpoint.Runner{Client: api.Client(), Model: "claude-opus-5-5", Tools: []*fixpoint.Tool{deploy}, Store: journal}

	_, err = runner.Run(ctx, "Deploy the API", fixpoint.WithRunID("release-7"))
	fmt.Println("parked:", errors.Is(err, fixpoint.ErrAwaitingApproval))

	// Later, perhaps in another process.
	pending, _ := journal.Pending(ctx, "release-7")
	for _, call := range pending {
		fmt.Println("approving", call.Tool, string(call.Input))
		if err := journal.Approve(ctx, call, "oncall"); err != nil {
			log.Fatal(err)
		}
	}
	result, _ := runner.Run(ctx, "Deploy the API", fixpoint.WithRunID("release-7"))
	fmt.Println(result.Text())
	// Output:
	// parked: true
	// approving deploy {"name":"api"}
	// deploying api
	// The API is live.
}
