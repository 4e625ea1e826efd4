package journal

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// processSpace names this boot, or is empty if that is unknown.
func processSpace() string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid")
	return boot
}

// processStart returns when a process started, or nothing if that is hidden.
func processStart(pid int) (start string, gone bool) {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", errors.Is(unix.Kill(pid, 0), unix.ESRCH)
	}
	return fmt.Sprintf("%d.%d", info.Proc.P_starttime.Sec, info.Proc.P_starttime.Usec), info.Proc.P_stat == zombie
}
