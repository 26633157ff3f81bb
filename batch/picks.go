package batch

import (
	"encoding/json"
	"maps"

	"github.com/evenpace-go/evenpace/internal/secret"
)

// picksFor adds to kept the values that were taken for one of a request's items.
// tooLong names one that was left out, since its copies would outgrow the answer.
func (h *hearing) picksFor(index, items int, kept map[string]json.RawMessage, m masker) (picks map[string]json.RawMessage, tooLong string) {
	if len(h.picks) == 0 {
		return kept, ""
	}
	picks = make(map[string]json.RawMessage, len(kept)+len(h.picks))
	maps.Copy(picks, kept)
	for name, values := range h.picks {
		bound, value := maxResponse, json.RawMessage("null")
		if len(values) == 1 {
			bound, value = max(sharedBody, maxResponse/items), values[0]
		} else if index < len(values) {
			value = values[index]
		}
		if delete(picks, name); len(value) > bound {
			tooLong = max(tooLong, name)
		} else if len(value) > 0 && string(value) != "null" {
			if picks[name], _ = m.body(value); !json.Valid(picks[name]) {
				picks[name] = json.RawMessage(`"` + secret.Mask + `"`) // a number was the credential
			}
		}
	}
	return picks, tooLong
}
