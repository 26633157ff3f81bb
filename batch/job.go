package batch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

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
	config   Config
	target   *url.URL
	client   http.Client
	paced    call.Paced
	identity journal.Job

	journal *journal.Journal
	index   *index.Index
	// dir holds the journal and the job's temporary files. tempDir is the same, if the job made it.
	dir, tempDir string
	books
	// census is what the last complete Review found, until a Run records it.
	census census

	pass   uint32
	last   destination
	wait   atomic.Pointer[Wait]
	closed bool
}

// Open locks the job's journal until Close. hc must come from package client,
// with no other transport on top. Its redirect policy is ignored: a job follows
// no redirects, since they can turn a write into a GET.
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
	j.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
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
	case c.MaxConcurrency < 0 || c.MaxItems < 0 || c.MaxRejected < 0 || c.KeyLifetime < 0:
		return errors.New("batch: Config.MaxConcurrency, MaxItems, MaxRejected and KeyLifetime cannot be negative")
	case call.HeaderValue(c.Header, j.paced.KeyHeader()) != "":
		return fmt.Errorf("one %s for every item would lose all but the first; leave the header out", j.paced.KeyHeader())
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
	path := j.config.Journal
	if path == "" {
		if j.tempDir, err = os.MkdirTemp("", "evenpace-"); err != nil {
			return err
		}
		path = filepath.Join(j.tempDir, "journal")
	}
	if j.journal, err = journal.Open(path, journal.Options{Volatile: j.tempDir != ""}); err != nil {
		return err
	}
	j.dir = filepath.Dir(path)
	if j.index, err = index.New(j.dir); err != nil {
		return err
	}
	anyApplied := false
	if err := j.readBooks(func(record *journal.Record) { anyApplied = anyApplied || mayBeApplied(record) }); err != nil {
		return err
	}
	return j.identify(anyApplied)
}

// identify compares the job with the journal's. Until something may have been
// applied they can differ, so that a mistyped URL can be mended.
func (j *Job) identify(anyApplied bool) error {
	stored := j.journal.Job
	target := digest(j.config.Method, address(j.target), http.Header{j.paced.KeyHeader(): nil}, nil)
	j.identity = journal.Job{
		Name:   cmp.Or(j.config.Name, stored.Name, uuid.NewString()),
		Origin: origin(j.target),
		Target: target[:],
	}
	switch {
	case !anyApplied:
		return nil
	case stored.Origin != j.identity.Origin:
		return fmt.Errorf("%w: it was written for %s, not %s", ErrOtherJob, stored.Origin, j.identity.Origin)
	case !bytes.Equal(stored.Target, j.identity.Target):
		return fmt.Errorf("%w: it was written for another method, path, query or key header at %s", ErrOtherJob, stored.Origin)
	case stored.Name != j.identity.Name:
		return fmt.Errorf("%w: it was written for the job named %q", ErrOtherJob, stored.Name)
	}
	return nil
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
