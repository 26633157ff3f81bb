package route

import "github.com/evenpace-go/evenpace/internal/limit"

// A new credential may be another user's, or the same user's next token. Its
// first answer tells which. If that continues the balance of the account that
// was in use, the credential joins the account, and its limits do not restart.
//
// Say that token A last read 3,200 left, with a reset at 14:07:31. Token B's
// first answer reads 3,195 left and the same reset, so B is A's. A reading of
// 4,999, or any other reset, would give B limits of its own.

const (
	// established is how many answers an account needs before another credential
	// can follow it. Credentials that start together are different users'.
	established = 20
	// maxLead is how far a successor's balance may be below the last one read:
	// the requests that can be open at once.
	maxLead = 100
)

// accounts tells which credentials are one account's.
type accounts struct {
	byCredential map[string]*credential
	// latest is the account that was answered last.
	latest *account
}

type account struct {
	// name is the fingerprint of its first credential.
	name    string
	answers int
	// last is the lowest reading of the latest window. A slow answer can bring an older one.
	last limit.Reading
}

type credential struct {
	*account
	// follows is the account that was in use when the credential appeared, and
	// balance what that had left. They are dropped at the credential's first answer.
	follows *account
	balance float64
}

// find returns the name of a credential's account.
func (a *accounts) find(fingerprint string) string { return a.credential(fingerprint).name }

func (a *accounts) credential(fingerprint string) *credential {
	c := a.byCredential[fingerprint]
	if c == nil {
		if a.byCredential == nil || len(a.byCredential) >= maxEntries {
			a.byCredential = map[string]*credential{}
		}
		c = &credential{account: &account{name: fingerprint}}
		if a.latest != nil && a.latest.answers >= established && fingerprint != "" {
			c.follows, c.balance = a.latest, a.latest.last.Remaining
		}
		a.byCredential[fingerprint] = c
	}
	return c
}

// learn takes in a reading, and says whether the credential has joined another account.
func (a *accounts) learn(fingerprint string, reading limit.Reading) (joined bool) {
	c := a.credential(fingerprint)
	if c.follows != nil {
		last := c.follows.last
		lower := reading.Remaining < c.balance || reading.Exhausted()
		if joined = sameWindow(reading, last) && lower && reading.Remaining >= last.Remaining-maxLead; joined {
			c.account = c.follows
		}
		c.follows = nil
	}
	c.answers++
	if !sameWindow(reading, c.last) || reading.Remaining < c.last.Remaining {
		c.last = reading
	}
	a.latest = c.account
	return joined
}

func sameWindow(a, b limit.Reading) bool {
	return a.ResetAt > 0 && a.ResetAt == b.ResetAt && a.Partition == b.Partition && a.Limit == b.Limit
}
