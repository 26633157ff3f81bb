package throttle

import (
	"context"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Priority orders the calls that wait for one limit. With a Store it also holds
// between processes.
type Priority int

// A class that is waiting gets at least one slot in every ten or eleven, so
// none starves.
const (
	Background Priority = iota - 1
	Normal
	Urgent
)

// String returns "background", "normal" or "urgent".
func (p Priority) String() string {
	return [...]string{"background", "normal", "urgent"}[max(Background, min(p, Urgent))-Background]
}

func (p Priority) class() limit.Priority { return limit.Priority(Urgent - p) }

type priorityKey struct{}

// WithPriority sets the priority of the calls made with the returned context.
func WithPriority(ctx context.Context, priority Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, max(Background, min(priority, Urgent)))
}

func priorityOf(ctx context.Context) Priority {
	priority, _ := ctx.Value(priorityKey{}).(Priority)
	return priority
}
