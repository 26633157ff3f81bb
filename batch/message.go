package batch

import "github.com/evenpace-go/evenpace/internal/provider"

// Message returns, on one line, what the server said was wrong with an item. It
// is empty if the item is wholly Done, or if Body says nothing.
func (r Result) Message() string {
	if r.Outcome == Done && !r.Partial {
		return ""
	}
	return provider.MessageIn(r.Body)
}
