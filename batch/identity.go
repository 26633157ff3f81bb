package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

var errOtherWork = fmt.Errorf("%w: %w", ErrOtherJob, journal.ErrOtherWork)

func (j *Job) unlessAllowed(doubt error) error { return unlessListed(doubt, j.config.Allow) }

func unlessListed(doubt error, allowed []error) error {
	if slices.ContainsFunc(allowed, func(kind error) bool { return errors.Is(doubt, kind) }) {
		return nil
	}
	return doubt
}

// identify compares the job with the journal's. Until something may have been
// applied they can differ, so that a mistyped URL or token can be mended.
func (j *Job) identify(anyApplied, anyWritten bool) (err error) {
	c := &j.config
	stored, _ := j.journal.Head()
	target := digest(c.Method, address(j.target), http.Header{j.paced.KeyHeader(): nil}, nil)
	j.identity = journal.Job{Name: cmp.Or(c.Name, stored.Name, uuid.NewString()), Origin: origin(j.target), Target: target[:], Identity: stored.Identity}
	j.account = identity.NewAccount(c.Account, c.Header, j.target.User, c.AccountParts)
	if j.stamp, err = identity.Decode(stored.Identity); err != nil {
		return err
	}
	switch {
	case !anyApplied:
	case stored.Origin != j.identity.Origin:
		return fmt.Errorf("%w: it was written for %s, not %s", ErrOtherJob, stored.Origin, j.identity.Origin)
	case !bytes.Equal(stored.Target, j.identity.Target):
		return fmt.Errorf("%w: it was written for another method, path, query or key header at %s", ErrOtherJob, stored.Origin)
	case stored.Name != j.identity.Name:
		return fmt.Errorf("%w: it was written for the job named %q", ErrOtherJob, stored.Name)
	case anyWritten:
		return j.unlessAllowed(j.stamp.CheckAccount(j.account))
	}
	return nil
}

// signed returns what a run of an input would store in place of the stored job.
// An input with no items is one that was not reviewed.
func (j *Job) signed(stored journal.Job, input identity.Input) (journal.Job, identity.Stamp, error) {
	stamp, err := identity.Decode(stored.Identity)
	if err != nil {
		return stored, stamp, err
	}
	stamp.Runs++
	if stamp.SetAccount(j.account); input.Size() > 0 {
		stamp.SetInput(input)
	}
	job := j.identity
	job.Name = cmp.Or(j.config.Name, stored.Name, job.Name)
	job.Identity, job.Pact = stamp.Encode(), stamp.Pact(append([]byte(job.Name), job.Target...), input)
	// What has been checked is the journal as it was. Only an equal may have written to it since.
	if !bytes.Equal(stored.Identity, j.identity.Identity) && !bytes.Equal(stored.Pact, job.Pact) {
		err = errOtherWork
	}
	return job, stamp, err
}

// sign starts a run in the journal.
func (j *Job) sign(ctx context.Context, input identity.Input) error {
	var job journal.Job
	var stamp identity.Stamp
	err := j.journal.Start(ctx, func(stored journal.Job) (_ journal.Job, err error) {
		job, stamp, err = j.signed(stored, input)
		return job, err
	}, journal.Note{Items: input.Size(), Budgets: j.config.Budgets})
	if errors.Is(err, journal.ErrOtherWork) {
		return errOtherWork
	} else if err == nil {
		j.identity, j.stamp, j.begun = job, stamp, true
	}
	return err
}
