//go:build unix

package journal_test

import (
	"os"
	"syscall"
	"testing"
)

// freeze returns once the child has stopped.
func freeze(_ *testing.T, p *os.Process) {
	check(p.Signal(syscall.SIGSTOP))
	must(syscall.Wait4(p.Pid, nil, syscall.WUNTRACED, nil))
}

func thaw(p *os.Process) { check(p.Signal(syscall.SIGCONT)) }
