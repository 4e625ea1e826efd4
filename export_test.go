package fixpoint

import "time"

func init() { firstBackoff = time.Millisecond }
