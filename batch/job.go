package batch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// defaultKeyLifetime leaves a margin under the common 24 hours.
const defaultKeyLifetime = 23 * time.Hour

var errClosed = errors.New("batch: the job is closed")

// Job is an open journal and the client that serves it. Use one of its methods
// at a time, except for [Job.Wait].
type Job struct {
	config Config
	target *url.URL
	client http.Client
	paced  call.Paced
	// identity and stamp are the job as this Job last saw it stored, or stored it.
	identity journal.Job
	stamp    identity.Stamp
	account  identity.Account
	// begun says that this Job has started a run.
	begun bool

	journal journal.Writer
	index   *index.Index
	// dir holds the job's temporary files, beside a Config.Journal. tempDir is the same, if the job made it.
	dir, tempDir string
	books
	rereading
	// census is what the last complete Review found, until a Run records it.
	census census

	pass   uint32
	last   destination
	wait   atomic.Pointer[Wait]
	closed bool
}

// Open locks the job's journal until Close. hc must come from package client,
// with no other transport on top. Only reads follow redirects, since one can
// turn a write into a GET.
func Open(hc *http.Client, config Config) (*Job, error) {
	j := &Job{config: config}
	if hc != nil {
		j.client = *hc
		j.paced, _ = hc.Transport.(call.Paced)
	}
	if j.paced == nil {
		return nil, errors.New("batch: the client's transport is not evenpace's; pass the client through client.Wrap last")
	}
	j.client.Transport = locationGuard{hc.Transport}
	if err := j.configure(); err != nil {
		return nil, err
	}
	if err := j.load(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *Job) configure() (err error) {
	c := &j.config
	if j.target, err = url.Parse(c.URL); err != nil {
		return fmt.Errorf("batch: Config.URL: %w", secret.WithoutURL(err))
	}
	switch {
	case j.target.Host == "" || j.target.Scheme != "http" && j.target.Scheme != "https":
		return errors.New("batch: Config.URL must begin with http:// or https:// and a host")
	case c.MaxConcurrency < 0 || c.MaxRejected < 0 || c.KeyLifetime < 0:
		return errors.New("batch: Config.MaxConcurrency, MaxRejected and KeyLifetime cannot be negative")
	case call.HeaderValue(c.Header, j.paced.KeyHeader()) != "":
		return fmt.Errorf("one %s for every item would lose all but the first; leave the header out", j.paced.KeyHeader())
	}
	for name, most := range c.Budgets {
		if !(most > 0) || math.IsInf(most, 0) {
			return fmt.Errorf("the budget for %s must be a number above zero", name)
		}
	}
	if c.AllowEdits {
		c.Allow = append(slices.Clip(c.Allow), ErrInputEdited)
	}
	c.Method = cmp.Or(c.Method, http.MethodPost)
	c.KeyLifetime = cmp.Or(c.KeyLifetime, defaultKeyLifetime)
	c.Header = canonical(c.Header)
	if c.Pack != nil {
		c.Pack, err = c.Pack.withDefaults()
	}
	return err
}

func origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }

func (j *Job) load() (err error) {
	switch c := &j.config; {
	case c.Store != nil:
	case c.Journal != "":
		c.Store, j.dir = File(c.Journal), filepath.Dir(c.Journal)
	default:
		if j.tempDir, err = os.MkdirTemp("", "evenpace-"); err != nil {
			return err
		}
		c.Store, j.dir = File(filepath.Join(j.tempDir, "journal")), j.tempDir
	}
	opened, err := j.config.Store.Open(journal.Options{Volatile: j.tempDir != ""})
	if err != nil {
		return err
	}
	j.journal = opened
	if j.index, err = index.New(j.dir); err != nil {
		return err
	}
	anyApplied, anyWritten := false, false
	err = j.readBooks(func(record *journal.Record) {
		if mayBeApplied(record) {
			anyApplied, anyWritten = true, anyWritten || record.Key != "" // a read has no key
		}
	})
	if err != nil {
		return err
	}
	return j.identify(anyApplied, anyWritten)
}

// Close releases the journal.
func (j *Job) Close() error {
	if j.closed {
		return nil
	}
	j.closed = true
	var err error
	if j.index != nil {
		err = j.index.Close()
	}
	if j.journal != nil {
		err = errors.Join(err, j.journal.Close())
	}
	if j.tempDir != "" {
		err = errors.Join(err, os.RemoveAll(j.tempDir))
	}
	return err
}
