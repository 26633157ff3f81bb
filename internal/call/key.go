package call

import "context"

// AddedKey is the context of a write whose key package idempotency put in the
// header. Only a key that the caller put there vouches for the API.
type AddedKey struct {
	context.Context
	Key string
	// Chosen says that the key came from idempotency.WithKey, and is not random.
	Chosen bool
}

type addedKeyKey struct{}

// Value implements context.Context.
func (a *AddedKey) Value(key any) any {
	if key == (addedKeyKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// AddedKeyFrom returns the context's AddedKey, or nil.
func AddedKeyFrom(ctx context.Context) *AddedKey {
	added, _ := ctx.Value(addedKeyKey{}).(*AddedKey)
	return added
}
