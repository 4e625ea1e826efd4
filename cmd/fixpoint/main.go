// Command fixpoint runs agents in loops that stop for the right reason.
package main

import (
	"os"
	"runtime/debug"

	"github.com/fixpoint/fixpoint/internal/cli"
)

func main() {
	// Initialisation nearly fills the first 4 MB of heap, so at the default pace
	// even the shortest command would wait for a collection.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
