package journal

import (
	"fmt"
	"os"
	"os/user"
)

// Who names the person at this process, for the record of a decision.
func Who() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return fmt.Sprint("user ", os.Getuid())
}
