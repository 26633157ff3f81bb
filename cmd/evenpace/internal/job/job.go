// Package job does the work of "evenpace run", "status" and "resolve".
package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/jq"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// idleConnections serves as many requests as a job has in progress by default.
const idleConnections = 512

// Job is one "evenpace run". Call Check, and then Preview or Send.
type Job struct {
	options *Options
	recipe  *request.Recipe
	pack    *batch.Pack
	api     *wiring.API
	source  io.ReadCloser
	batch   *batch.Job
	// snapshot is the input as it was checked. It cannot change under the job,
	// and it can be read again even if it came from a pipe.
	snapshot *scratch.File
	columns  results.Columns
	// current is the row that the batch job was last given.
	current request.Entry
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
		Name: o.Name, KeyLifetime: o.KeyLifetime, Resend: o.Resend.wants, AllowEdits: o.AllowEdits,
		MaxConcurrency: o.Concurrency, MaxRejected: o.MaxRejected,
	}
	if o.Limit != nil {
		config.MaxItems = *o.Limit
	}
	if err := j.connect(&config); err != nil {
		return err
	}
	if err := j.openInput(); err != nil {
		return err
	}
	resuming, err := o.check()
	if err != nil {
		return err
	}
	scratchDir := ""
	if resuming || !o.DryRun {
		config.Journal, scratchDir = o.journal(), filepath.Dir(o.journal())
	}
	if j.batch, err = batch.Open(j.recipe.Sender(j.api.Client), config); err != nil {
		return err
	}
	j.snapshot, err = scratch.NewFile(scratchDir)
	return err
}

// connect builds the client, and gives config its part of the judging.
func (j *Job) connect(config *batch.Config) error {
	o := j.options
	use := wiring.Use{
		Connections: cmp.Or(o.Concurrency, idleConnections), Notices: o.Notices,
		Header: j.recipe.Header(), SecretQuery: j.recipe.SecretQuery(), Secrets: j.recipe.Secrets(),
	}
	judge, err := jq.NewJudge(o.Conditions)
	if err != nil {
		return err
	}
	if judge != nil {
		config.Check = judge.Check
		if forClient := judge.ForClient(); forClient != nil {
			use.Options = append(use.Options, client.WithJudge(forClient))
		}
	}
	if o.Scope != "" {
		use.Options = append(use.Options, client.WithScope(batch.Scope))
	}
	j.api, err = wiring.Connect(&o.API, use)
	return err
}

func (j *Job) openInput() error {
	if j.options.Input == "-" {
		j.source = io.NopCloser(j.options.Stdin)
		return nil
	}
	file, err := os.Open(j.options.Input)
	if err == nil {
		j.source = file
	}
	return err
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
}

// items reads the snapshot.
func (j *Job) items() iter.Seq2[batch.Item, error] {
	return j.itemsIn(io.NewSectionReader(j.snapshot, 0, math.MaxInt64), nil)
}

func (j *Job) itemsIn(file io.Reader, onLayout func(string)) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		for entry, err := range j.recipe.Rows(file, onLayout) {
			if err == nil && j.options.Scope != "" {
				entry.Item.Scope, err = groupOf(entry.Row, "--scope", j.options.Scope)
			}
			if err == nil && j.options.OrderBy != "" {
				entry.Item.Order, err = groupOf(entry.Row, "--order-by", j.options.OrderBy)
			}
			if j.current = entry; !yield(entry.Item, err) {
				return
			}
		}
	}
}

// groupOf returns the value by which a flag groups rows.
func groupOf(row *input.Row, flag, field string) (string, error) {
	value, err := row.Field(field)
	name := strings.TrimSpace(value.Text)
	if err == nil && (name == "" || !value.Scalar()) {
		err = errors.New("the field must be a string or a number, and not empty")
	}
	if err != nil {
		return "", &input.LineError{Line: row.Line, Err: fmt.Errorf("%s: %w", flag, err)}
	}
	return name, nil
}

// perRequest is the most rows in one request.
func (j *Job) perRequest() int { return max(1, j.options.Pack.Rows) }
