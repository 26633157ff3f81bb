// Package batch sends a stream of requests through an evenpace client, and
// keeps a journal so that running the same job again is always safe.
//
// A write is applied exactly once where the API honours idempotency keys and
// the job is rerun within their lifetime. Elsewhere it is applied at most once,
// and an item whose answer was lost is reported as [Unknown].
//
// [Open] a job, range over [Job.Run], and close it. With a [Pack], one request
// carries many items, and each still has its own outcome. [Inspect] looks at a
// job from outside, and [Resolve] records what you found out about its items.
package batch

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/throttle"
)

// Config describes a job. Only URL is required.
type Config struct {
	// URL and Method are the job's target, and the defaults for its items. An
	// empty Method means POST.
	URL    string
	Method string
	// Header is sent with every item. It is no part of an item's content, so
	// credentials go here. Content-Type defaults to application/json.
	Header http.Header
	// Secrets are masked in results and in the journal, as are the credentials
	// in headers and queries. Name here any that a URL's path holds.
	Secrets []string
	// Account, if set, stands in for the credentials when a run is compared with
	// the last, so that they can be renewed in between.
	Account string
	// AccountParts names whatever else says whose account it is, and is added
	// below the job, such as an OAuth2 client's id. It is compared as Header is.
	AccountParts map[string]string
	// Pack, if set, sends many items in each request.
	Pack *Pack
	// Reader, if set, judges answers and picks values from them, with their
	// headers at hand. It takes the place of Check.
	Reader Reader
	// Check judges each whole 2xx, for an API that reports errors that way.
	// Answered makes the items Done and Undecided leaves them to the built-in
	// rules; the other verdicts mean what they do in [Reading]. An error makes
	// them Unknown. It must be safe for concurrent use.
	Check func(status int, body []byte) (throttle.Verdict, error)

	// Journal is the path of the file that makes the job resumable. If it is
	// empty, nothing outlives [Job.Close].
	Journal string
	// Store, if set, keeps the journal in place of that file. See package pgjournal.
	Store Store
	// Name is what idempotency keys derive from, with each item's id. By default
	// a new journal draws a random one. Set it to get the same keys even if the
	// journal is lost, except for packs and for items resent after a rejection.
	// Never use one name for two jobs.
	Name string
	// KeyLifetime is how long the API remembers a key. An unknown item with an
	// older one is not safe to resend. Zero means 23 hours.
	KeyLifetime time.Duration

	// Resend is asked about each item that was rejected, or that is unknown and
	// cannot be resent safely. Returning true for an unknown item risks applying
	// it twice. It may be asked about an item more than once, on the goroutine
	// that called Run or Review. Nil resends neither kind.
	Resend func(Result) bool
	// Allow lists the doubts to go ahead in spite of: any of [ErrOtherAccount],
	// [ErrInputEdited], [ErrIdenticalItems] and [ErrSameWork].
	Allow []error
	// AllowEdits is short for ErrInputEdited in Allow.
	AllowEdits bool

	// MaxConcurrency caps the requests in progress. Zero means 512, and where a
	// repeat does harm, no more than 2,000 items or four packs in doubt at once.
	MaxConcurrency int
	// MaxItems is the most items that one Run tries to send. Zero means all, and a negative number none.
	MaxItems int
	// MaxRejected stops a Run once it has had that many items rejected, or at once
	// if a Review has found that many with a Flaw. Zero means never.
	MaxRejected int
	// Budgets names numeric picks, each with a total, over all runs, that the job stops short of.
	Budgets map[string]float64

	_ [0]func()
}

// Store is where a job's journal is kept: a [File], or a database.
type Store = journal.Store

// File is the journal at path.
func File(path string) Store { return journal.File(path) }

// Item is one request, or with a [Pack] one element of a request.
type Item struct {
	// ID names the item in every run, in at most 1,024 bytes of UTF-8. An item
	// without one is known by its content: Method, URL, Header and Body.
	ID string
	// Method and URL default to the job's. URL must have the same scheme and
	// host. A relative one resolves as a link does, so end the job's with a slash.
	Method string
	URL    string
	// Header adds to the job's. An idempotency key here replaces the derived one.
	Header http.Header
	// Body may be reused once the iterator's yield has returned.
	Body []byte
	// Line says where the item came from, for results and errors only. Zero
	// means its position in the stream, from 1.
	Line int
	// Scope names the limit that the item counts against, for a client made with
	// client.WithScope(batch.Scope). It is no part of the item's content.
	Scope string
	// Order makes the items that share it go one at a time, in the order that they
	// came. An item stays NotSent while the one before it is Unknown or NotSent.
	// It is no part of the item's content.
	Order string
	// Flaw, if set, says why no request could be made for the item. It is recorded
	// as Rejected, with this for its Reason, and is not sent.
	Flaw string

	_ [0]func()
}

type scopeKey struct{}

// Scope returns the [Item.Scope] of a request that a job made. Pass it to client.WithScope.
func Scope(req *http.Request) string {
	scope, _ := req.Context().Value(scopeKey{}).(string)
	return scope
}

// Outcome is how an item ended. There will be no other values.
type Outcome string

const (
	// Done means that the server accepted the item. It is never sent again,
	// unless [Resolve] says that it was not applied after all.
	Done Outcome = "done"
	// Rejected means that the server turned the item down for good. It is sent
	// again once its content changes, or if [Config.Resend] says so.
	Rejected Outcome = "rejected"
	// NotSent means that the server did not process the item. The next run sends it.
	NotSent Outcome = "not_sent"
	// Unknown means that the item was sent and no trustworthy answer came. The
	// next run resends it only if that is safe, or if [Config.Resend] says so.
	Unknown Outcome = "unknown"
)

// Result is where an item stands.
type Result struct {
	// ID is the item's, or one made from its content.
	ID      string
	Line    int
	Outcome Outcome
	// Status and Body are the last response's. Status is zero if there was none.
	// Credentials that the server echoed are masked. For an item that an answer
	// to a pack named as failed, Body is the item's own error.
	Status int
	Body   []byte
	// Truncated says that Body is incomplete. At most 1 MiB is kept.
	Truncated bool
	// Picks are the values that [Config.Reader] took from the answer.
	Picks map[string]json.RawMessage
	// Partial flags an item that is Done, but not wholly: a 207 names some of its
	// parts as failed, or its answer is incomplete. Reason says which.
	Partial bool
	// Reason explains an outcome that Status does not.
	Reason string
	// Attempts counts the requests that carried the item, in all runs.
	Attempts int
	// Key is the idempotency key that the item was last sent with.
	Key string

	// SentThisRun says that this call of Run made a request for the item.
	SentThisRun bool
	// Pending says that another Run, with the same Config, would send the item.
	Pending bool
	// Absent marks an item that has left the input, so that only the journal knows it.
	Absent bool

	_ [0]func()
}

// Match these with errors.Is.
var (
	// ErrLocked means that another run has the journal open.
	ErrLocked = journal.ErrLocked
	// ErrDamaged means that the journal fails a check. Nothing is sent, since any
	// item might be sent twice. Do not delete it and run the job again.
	ErrDamaged = journal.ErrDamaged
	// ErrOtherJob means that the journal was written for another target or name,
	// or that its other workers have another input, target or account.
	ErrOtherJob = errors.New("the journal belongs to another job")
	// ErrDuplicate means that two items share an id, or a key of their own.
	ErrDuplicate = errors.New("repeated")
	// ErrItemChanged means that an id which was, or may have been, applied has other content now.
	ErrItemChanged = errors.New("its content has changed")
	// ErrStopped means that the job stopped early because every request was
	// failing, the account was barred, or [Config.MaxRejected] was reached.
	ErrStopped = errors.New("stopped early")
)

// These are doubts: a job cannot tell new work from old, and stops before it
// sends anything, unless [Config.Allow] lists the doubt. [Open] finds the first,
// for any writes. [Job.Review] finds the others, for writes that do harm twice.
var (
	// ErrOtherAccount means that the credentials, the other headers or
	// [Config.AccountParts] are not those of the last run. Items that are done
	// on that account would be skipped on this one.
	ErrOtherAccount = identity.ErrOtherAccount
	// ErrInputEdited means that a new item may be an applied one in another form:
	// under another id, under one respelt as 7 for 007, or edited. Where items
	// have no ids, any change draws it but to mend or drop those that failed.
	ErrInputEdited = identity.ErrInputEdited
	// ErrIdenticalItems means that two items with no ids are the same request.
	ErrIdenticalItems = identity.ErrIdenticalItems
	// ErrSameWork means that another journal, in the same folder or database, has
	// sent this input to this target and account, or items of it that have ids.
	ErrSameWork = identity.ErrSameWork
)
