package format1

import "github.com/evenpace-go/evenpace/idempotency"

// keyCheck uses a record's key as a check on its id, from which the key was
// derived. A damaged id would make a finished item look new, and a damaged key
// would repeat a write. A key can also be the user's own, so a mismatch proves
// damage only if changing one bit explains it.
type keyCheck struct {
	job        string
	mismatches int
}

const (
	// maxMismatches ends the search in a job whose keys are plainly the user's own.
	maxMismatches = 200
	// maxRenewals is how many rejections, each of which renews the key, are followed.
	maxRenewals = 4
)

func (c *keyCheck) contradicts(r Record) bool {
	if r.Key == "" || c.mismatches >= maxMismatches || c.derives(r.ID, r.Key, r.Attempts) {
		return false
	}
	c.mismatches++
	return anyFlip(r.ID, func(id string) bool { return c.derives(id, r.Key, r.Attempts) }) ||
		anyFlip(r.Key, func(key string) bool { return c.derives(r.ID, key, r.Attempts) })
}

func (c *keyCheck) derives(id, key string, attempts int) bool {
	derived := c.job
	for range max(1, min(attempts, maxRenewals+1)) {
		if derived = idempotency.Key(derived, id); derived == key {
			return true
		}
	}
	return false
}

// anyFlip says whether text fits once one of its bits is flipped.
func anyFlip(text string, fits func(string) bool) bool {
	const longest = 128
	flipped := []byte(text)
	for bit := range 8 * min(len(text), longest) {
		flipped[bit/8] ^= 1 << (bit % 8)
		if fits(string(flipped)) {
			return true
		}
		flipped[bit/8] = text[bit/8]
	}
	return false
}
