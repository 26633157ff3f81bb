package throttle

import (
	"context"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
)

type costKey struct{}

// WithCost returns a context whose calls each cost that amount, in the unit of
// the server's own quota: tokens, points or bytes. It replaces the estimate that
// is otherwise made from a request's size. Where input and output tokens are
// limited apart, it is the input. It has no effect on a limit that counts
// requests, and an amount that is not above zero asks for the estimate.
func WithCost(ctx context.Context, amount float64) context.Context {
	return context.WithValue(ctx, costKey{}, amount)
}

func costOf(ctx context.Context, size provider.Size) limit.Cost {
	cost := limit.Cost{Bytes: float64(size.Bytes), MaxTokens: min(size.MaxTokens, maxFigure)}
	if amount, _ := ctx.Value(costKey{}).(float64); amount > 0 {
		cost.Given = min(amount, maxFigure)
	}
	return cost
}
