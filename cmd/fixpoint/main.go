// Command fixpoint runs agents in loops that stop for the right reason.
package main

import (
	"os"

	"github.com/fixpoint/fixpoint/internal/cli"
	_ "github.com/fixpoint/fixpoint/internal/gcpace"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
