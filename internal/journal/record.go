package journal

import "time"

// Version is the format that this package writes, and the only one it reads.
const Version = 1

// Job says whose journal it is.
type Job struct {
	// Name is what the idempotency keys derive from.
	Name string `json:"name"`
	// Origin is the target's scheme and host. The rest of a URL may hold a
	// credential, so it is kept only as part of the digest Target.
	Origin string `json:"origin"`
	Target []byte `json:"target"`
}

// Record is where one item stands. Before a request leaves, its record says
// "unknown", so a crash needs no recovery step.
type Record struct {
	ID string `json:"id"`
	// Derived says that ID was made from the content.
	Derived bool `json:"derived,omitempty"`
	// Content is a digest of the request.
	Content  []byte `json:"content"`
	Outcome  string `json:"outcome"`
	Attempts int    `json:"attempts"`
	Key      string `json:"key,omitempty"`
	// Doubted is when the first attempt left that may have been applied
	// without our hearing of it. It is zero if there is none.
	Doubted time.Time `json:"doubted,omitzero"`
	// Edited says that the content has changed since that attempt.
	Edited bool `json:"edited,omitempty"`

	Status    int    `json:"status,omitempty"`
	Body      []byte `json:"body,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	Reason    string `json:"reason,omitempty"`
}
