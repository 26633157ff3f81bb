// Package job does the work of "evenpace run", "status" and "resolve".
package job

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
	"github.com/evenpace-go/evenpace/internal/scratch"
	"github.com/evenpace-go/evenpace/throttle/pgstore"
)

// idleConnections serves as many requests as a job has in progress by default.
const idleConnections = 512

// Job is one "evenpace run". Call Check, and then Preview or Send.
type Job struct {
	options *Options
	home    *Home
	recipe  *request.Recipe
	pack    *batch.Pack
	api     *wiring.API
	source  io.ReadCloser
	batch   *batch.Job
	// snapshot is the input as it was checked. It cannot change under the job,
	// and it can be read again even if it came from a pipe.
	snapshot *scratch.File
	columns  results.Columns
	// resuming says that there was a journal file.
	resuming bool
}

// Open checks the options, and locks the journal.
func Open(o *Options) (*Job, error) {
	j := &Job{options: o}
	if err := j.open(); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func (j *Job) open() (err error) {
	o := j.options
	if j.recipe, err = request.NewRecipe(o.Request); err != nil {
		return err
	}
	if j.pack, err = o.Pack.pack(o.API.Profile); err != nil {
		return err
	} else if j.pack != nil && j.recipe.IsForm() {
		return errors.New("--pack makes a JSON array, so it cannot go with a form's Content-Type")
	}
	config := batch.Config{
		URL: j.recipe.Target().String(), Method: o.Request.Method, Header: j.recipe.Header(), Secrets: j.recipe.Secrets(), Pack: j.pack,
		Name: o.Name, KeyLifetime: o.KeyLifetime, Resend: o.Resend.wants,
		Account: o.Account, AccountParts: j.accountParts(), Allow: o.Allow,
		MaxConcurrency: o.Concurrency, MaxRejected: o.MaxRejected, Budgets: o.Budgets,
	}
	if o.Limit != nil {
		config.MaxItems = cmp.Or(*o.Limit, -1)
	}
	if j.home, err = Locate(o.Files); err != nil {
		return err
	}
	if err := j.connect(&config); err != nil {
		return err
	}
	if j.source, err = open(o.Input, o.Stdin); err != nil {
		return err
	}
	scratchDir, err := j.keep(&config)
	if err != nil {
		return err
	}
	if j.batch, err = batch.Open(j.recipe.Sender(j.api.Client), config); err != nil {
		return err
	}
	j.snapshot, err = scratch.NewFile(scratchDir)
	return err
}

// keep tells config where the journal is, and returns the folder for temporary
// files. A dry run makes no journal.
func (j *Job) keep(config *batch.Config) (scratchDir string, err error) {
	h, dryRun := j.home, j.options.DryRun
	if j.resuming, err = h.check(); err != nil {
		return "", err
	}
	if h.Shared() {
		if dryRun {
			if _, err := h.inspect(nil); errors.Is(err, fs.ErrNotExist) {
				return "", nil
			}
		}
		config.Store = h.store
		return "", nil
	}
	if dryRun && !j.resuming {
		return "", nil
	}
	config.Journal = h.journal()
	return filepath.Dir(h.journal()), nil
}

// connect builds the client, and gives config its part of the judging.
func (j *Job) connect(config *batch.Config) error {
	o := j.options
	use := wiring.Use{
		Connections: cmp.Or(o.Concurrency, idleConnections), Notices: o.Notices,
		Header: j.recipe.Header(), SecretQuery: j.recipe.SecretQuery(), Secrets: j.recipe.Secrets(),
	}
	if j.home.Shared() {
		use.Store = pgstore.New(j.home.pool)
	}
	reader, err := o.Answers.Compile(j.pack != nil)
	if err != nil {
		return err
	}
	if reader != nil {
		config.Reader = reader
		if forClient := reader.ForClient(); forClient != nil {
			use.Options = append(use.Options, client.WithJudge(forClient))
		}
	}
	if o.Scope != "" {
		use.Options = append(use.Options, client.WithScope(batch.Scope))
	}
	j.api, err = wiring.Connect(&o.API, use)
	return err
}

// accountParts is what says whose account it is, besides the headers.
func (j *Job) accountParts() map[string]string {
	parts := map[string]string{}
	maps.Copy(parts, j.options.API.Account())
	query, _ := url.ParseQuery(j.recipe.SecretQuery())
	for name, values := range query {
		parts["?"+name] = strings.Join(values, "&")
	}
	return parts
}

// Close releases the journal and the connections.
func (j *Job) Close() {
	if j.snapshot != nil {
		_ = j.snapshot.Close()
	}
	if j.batch != nil {
		_ = j.batch.Close() // every record was synced as it was written
	}
	if j.source != nil {
		_ = j.source.Close()
	}
	if j.api != nil {
		j.api.Close()
	}
	if j.home != nil {
		j.home.Close()
	}
}

// perRequest is the most rows in one request.
func (j *Job) perRequest() int { return max(1, j.options.Pack.Rows) }
