//go:build !unix

package journal_test

import (
	"os"
	"testing"
)

func freeze(t *testing.T, _ *os.Process) { t.Skip("processes cannot be frozen here") }

func thaw(*os.Process) {}
