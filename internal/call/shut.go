package call

import (
	"fmt"
	"time"
)

// Shut ends a call whose server is refusing for longer than the wait limit.
type Shut struct{ Reopens time.Time }

func (e Shut) Error() string {
	return fmt.Sprintf("the server refuses every call until %s, which is past the wait limit", e.Reopens.Format(time.RFC3339))
}
