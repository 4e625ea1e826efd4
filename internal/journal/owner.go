package journal

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// An owner is written as "lease pid start space host". The start time tells a
// process from a later one with its id, and the space says where that id has meaning.
const ownerFields = 5

var thisProcess = sync.OnceValue(func() string {
	start, _ := processStart(os.Getpid())
	return fmt.Sprintf("%d %s %s", os.Getpid(), start, thisMachine())
})

var thisMachine = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return processSpace() + " " + host
})

func newOwner() string { return newID() + " " + thisProcess() }

// ownerDead reports whether the owner was on this machine and has certainly ended.
func ownerDead(owner string) bool {
	fields := strings.SplitN(owner, " ", ownerFields)
	if len(fields) < ownerFields || fields[3] == "" || fields[3]+" "+fields[4] != thisMachine() {
		return false
	}
	pid, err := strconv.Atoi(fields[1])
	if err != nil {
		return false
	}
	start, gone := processStart(pid)
	return gone || start != "" && fields[2] != "" && start != fields[2]
}

func describeOwner(owner string) string {
	fields := strings.SplitN(owner, " ", ownerFields)
	if len(fields) < ownerFields {
		return "another process"
	}
	return fmt.Sprintf("process %s on %s", fields[1], fields[4])
}
