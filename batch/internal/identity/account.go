package identity

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/secret"
)

// stretch makes each guess at a password from a stolen journal cost about a millisecond.
const stretch = 4096

// Account is all that may decide whose records a request touches.
type Account struct {
	name string
	// credentials may be renewed, and fixed is the rest, such as Stripe-Account.
	credentials, fixed map[string]string
}

// AccountPrints is the stored form of an Account.
type AccountPrints struct {
	Name        Print `json:"name,omitempty"`
	Credentials Print `json:"credentials"`
	Fixed       Print `json:"fixed"`
}

// aboutTheMessage lists the headers that say nothing of the account.
var aboutTheMessage = []string{"Accept", "Accept-Encoding", "Accept-Language", "Content-Type", "User-Agent"}

// NewAccount sorts what goes with every request, by the names of its parts.
// name, if not empty, is the user's own for the account.
func NewAccount(name string, header http.Header, user *url.Userinfo, more map[string]string) Account {
	a := Account{name: name, credentials: map[string]string{"user": user.String()}, fixed: map[string]string{}}
	add := func(part, value string) {
		if secret.VariableNamesCredential(strings.TrimPrefix(part, "?")) {
			a.credentials[part] = value
		} else {
			a.fixed[part] = value
		}
	}
	for part, values := range header {
		if !slices.Contains(aboutTheMessage, part) {
			add(part, strings.Join(values, "\n"))
		}
	}
	for part, value := range more {
		add(part, value)
	}
	return a
}

// SetAccount notes the account of a run.
func (s *Stamp) SetAccount(a Account) { s.Account = s.prints(a) }

func (s Stamp) prints(a Account) AccountPrints {
	slowPrint := func(text string) Print {
		key, _ := pbkdf2.Key(sha256.New, text, s.Salt, stretch, printSize) // it fails only for sizes that these are not
		return key
	}
	// fmt prints a map in the order of its keys.
	prints := AccountPrints{Credentials: slowPrint(fmt.Sprintf("%q", a.credentials)), Fixed: slowPrint(fmt.Sprintf("%q", a.fixed))}
	if a.name != "" {
		prints.Name = slowPrint(a.name)
	}
	return prints
}

// CheckAccount returns an ErrOtherAccount unless the last run had this account, or left no word of one.
func (s Stamp) CheckAccount(a Account) error {
	was := s.Account
	if was.Fixed == nil {
		return nil
	}
	now := s.prints(a)
	named := was.Name != nil && now.Name != nil
	switch {
	case named && !now.Name.equal(was.Name):
		return fmt.Errorf("%w: the last run did not call it %q", ErrOtherAccount, a.name)
	case !named && !now.Credentials.equal(was.Credentials):
		return fmt.Errorf("%w: the credentials are not those of the last run", ErrOtherAccount)
	case now.Fixed.equal(was.Fixed):
		return nil
	case len(a.fixed) == 0:
		return fmt.Errorf("%w: the last run had a header or a parameter that this one lacks", ErrOtherAccount)
	}
	return fmt.Errorf("%w: the last run had other headers or parameters, or another value for %s",
		ErrOtherAccount, strings.Join(slices.Sorted(maps.Keys(a.fixed)), " or "))
}
