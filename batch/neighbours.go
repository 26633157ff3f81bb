package batch

import (
	"bytes"
	"fmt"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// neighbour is another job with the same target, in the same folder or database.
type neighbour struct {
	journal.Neighbour
	stamp identity.Stamp
}

func (r *review) findNeighbours() error {
	if r.tempDir != "" {
		return nil
	}
	found, err := r.config.Store.Neighbours()
	for _, other := range found {
		// A job with this one's salt is a copy of its journal, such as a backup.
		stamp, err := identity.Decode(other.Job.Identity)
		if err != nil || !bytes.Equal(other.Job.Target, r.identity.Target) || bytes.Equal(stamp.Salt, r.stamp.Salt) {
			continue
		}
		// A journal of format 2 has no salt, so only a new job can be sure that it is no copy.
		if len(other.Job.Identity) == 0 && r.stored == 0 && !r.begun {
			stamp.SetInput(inputOf(other.Store))
		}
		r.neighbours = append(r.neighbours, neighbour{other, stamp})
		r.comparison.Seek(stamp)
	}
	return err
}

// inputOf sums up the items that a journal has records of, as far as it can be read.
func inputOf(store journal.Store) (input identity.Input) {
	_ = store.Inspect(func(contents journal.Reader, _ bool) error {
		for record, err := range contents.Records() {
			if err != nil {
				return err
			}
			input.Add(identity.Item{ID: record.ID, Content: record.Content, Derived: record.Derived})
		}
		return nil
	})
	return input
}

// checkTwins follows a new job's signing. Two that were reviewed at once have seen nothing of each other, but now one will.
func (j *Job) checkTwins(input identity.Input) error {
	r := &review{Job: j, comparison: identity.NewComparison(j.dir, true)}
	defer r.comparison.Close()
	r.comparison.Input = input
	if err := r.findNeighbours(); err != nil {
		return err
	}
	return j.unlessAllowed(r.sameWork())
}

// sameWork returns an ErrSameWork if a neighbour has sent some of this input on this account, or is about to.
// With no ids only the whole input counts, since next month's may repeat a part of this month's.
func (r *review) sameWork() error {
	for _, other := range r.neighbours {
		whole := other.stamp.HadWork(r.comparison.Input)
		if !whole && !r.comparison.Overlaps(other.stamp) || other.stamp.CheckAccount(r.account) != nil {
			continue
		}
		sent := false
		err := other.Store.Inspect(func(contents journal.Reader, running bool) error {
			sent = running
			for record, err := range contents.Records() {
				if err != nil || sent {
					return err
				}
				if mayBeApplied(&record) {
					met, err := r.index.Get(itemName(record.ID))
					sent = whole || met.Pass == r.pass || err != nil
				}
			}
			return nil
		})
		if sent || err != nil {
			return fmt.Errorf("%w: the job %s has some or all of the same requests, for the same account", ErrSameWork, other.Name)
		}
	}
	return nil
}
