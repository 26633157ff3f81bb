package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

const folderProcesses = 4

func (b *bench) folder() error {
	b.paragraph("## Sharing through a folder")
	b.paragraph("%d copies of `evenpace run --share` each send a quarter of the rows to one Noryo sandbox key or one Kard issuer, "+
		"with a round trip of about %v. The time runs from the start of the first process to the exit of the last.", folderProcesses, fleetLatency)
	b.tableHead("Job", "Ideal", "Time over ideal", "Refused", "Lost", "Applied twice", "Target", "Met")
	defer b.endBlock()
	return inWorkshop(func(w workshop) error {
		for _, job := range []fleetJob{{provider: noryo, calls: 600}, {provider: kard, calls: 20_000}} {
			name := fmt.Sprintf("%s, %s rows", job.provider, grouped(job.calls))
			if !b.match.MatchString(name) {
				continue
			}
			r, err := w.shareFolder(job.provider, job.calls)
			if err != nil {
				return err
			}
			b.traceSeconds(name, r.History)
			met := r.Lost+r.Repeated == 0 && r.Ratio() <= fleetTarget.ratio && r.RefusedShare() <= fleetTarget.refused
			b.row(name, seconds(r.Ideal), fmt.Sprintf("%.3f", r.Ratio()), percent(r.RefusedShare()),
				strconv.Itoa(r.Lost), strconv.Itoa(r.Repeated), fleetTarget.String(), b.verdict(met))
		}
		return nil
	})
}

func (w workshop) shareFolder(p provider, calls int) (result sim.Result, err error) {
	api, path := p.serve()
	server := httptest.NewServer(api)
	defer server.Close()
	job := sim.Job{Name: "folder", Calls: calls, URL: server.URL + path}
	var inputs [folderProcesses]bytes.Buffer
	for row := range calls {
		body, _ := io.ReadAll(job.Request(row).Body)
		inputs[row%folderProcesses].Write(append(body, '\n'))
	}

	result.Calls, result.Ideal = calls, api.Ideal(testserver.Demand{Account: sim.Account, Calls: calls})
	started := time.Now()
	var runs errgroup.Group
	for i := range inputs {
		run := exec.Command(w.command, "run", "-", "--profile", string(p), "--url", job.URL, "-H", "Authorization: Bearer "+sim.Account,
			"--share", filepath.Join(w.dir, "share"), "--out", filepath.Join(w.dir, fmt.Sprintf("%s-%d.jsonl", p, i)))
		run.Stdin = &inputs[i]
		runs.Go(func() error { return finish(run) })
	}
	err = runs.Wait()
	result.Elapsed, result.Stats, result.History = time.Since(started), api.Stats(), api.History()
	result.Lost, result.Repeated, _ = audit(job, api.Ledger(), nil)
	return result, err
}
