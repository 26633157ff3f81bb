package format1

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/idempotency"
)

func TestAKeyProvesDamageOnlyIfOneBitExplainsIt(t *testing.T) {
	key := idempotency.Key("job", "row-2")
	renewed := idempotency.Key(key, "row-2")
	flipped := string(key[0]^1) + key[1:]
	for name, test := range map[string]struct {
		record  Record
		damaged bool
	}{
		"a derived key":           {Record{ID: "row-2", Key: key, Attempts: 1}, false},
		"a renewed key":           {Record{ID: "row-2", Key: renewed, Attempts: 2}, false},
		"the user's own key":      {Record{ID: "row-2", Key: "invoice-17", Attempts: 1}, false},
		"no key":                  {Record{ID: "row-2", Attempts: 1}, false},
		"a flipped id":            {Record{ID: "row-3", Key: key, Attempts: 1}, true},
		"a flipped id, once more": {Record{ID: "row-3", Key: renewed, Attempts: 2}, true},
		"a flipped key":           {Record{ID: "row-2", Key: flipped, Attempts: 1}, true},
	} {
		check := keyCheck{job: "job"}
		require.Equal(t, test.damaged, check.contradicts(test.record), name)
	}
}
