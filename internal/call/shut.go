package call

import (
	"fmt"
	"time"
)

// DefaultWaitLimit is how long a call goes on after its first refusal or failure.
const DefaultWaitLimit = 15 * time.Minute

// Shut ends a call whose server is refusing for longer than the wait limit.
type Shut struct{ Reopens time.Time }

func (e Shut) Error() string {
	return fmt.Sprintf("the server refuses every call until %s, which is past the wait limit", e.Reopens.Format(time.RFC3339))
}
