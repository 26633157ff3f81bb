package main

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
)

const (
	redrawEvery = 250 * time.Millisecond
	lineEvery   = 10 * time.Second
	// rateOver is how many redraws the rate is averaged over.
	rateOver = 8
)

// progress reports from its own goroutine, so that it moves while every row waits.
type progress struct {
	w     io.Writer
	api   *wiring.API
	total int
	bar   *progressbar.ProgressBar // nil unless w is a terminal

	ended, failed atomic.Int64
	stop, stopped chan struct{}
}

// startProgress also calls onTick several times a second.
func startProgress(w io.Writer, api *wiring.API, total int, onTick func()) *progress {
	p := &progress{w: w, api: api, total: total, stop: make(chan struct{}), stopped: make(chan struct{})}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(10), progressbar.OptionShowDescriptionAtLineEnd(),
			// The bar's own estimate assumes a steady rate, which a ramp is not.
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	go p.report(onTick)
	return p
}

func (p *progress) add(result batch.Result) {
	p.ended.Add(1)
	if result.Outcome != batch.Done {
		p.failed.Add(1)
	}
}

func (p *progress) finish() {
	close(p.stop)
	<-p.stopped
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func (p *progress) report(onTick func()) {
	defer close(p.stopped)
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	history := []int{0}
	for lastLine := time.Now(); ; {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
		}
		onTick()
		ended := int(p.ended.Load())
		history = append(history[max(0, len(history)-rateOver):], ended)
		status := p.status(ended, float64(ended-history[0])/(float64(len(history)-1)*redrawEvery.Seconds()))
		if p.bar != nil {
			p.bar.Describe(status)
			_ = p.bar.Set(ended)
		} else if time.Since(lastLine) >= lineEvery {
			lastLine = time.Now()
			fmt.Fprintln(p.w, status)
		}
	}
}

func (p *progress) status(ended int, perSecond float64) string {
	left := p.api.Paced.Forecast(p.total - ended)
	// With nothing queued, it is not the limit that holds the job back.
	if _, queued := p.api.Paced.Pace(); queued == 0 && perSecond > 0 {
		left = max(left, time.Duration(float64(p.total-ended)/perSecond*float64(time.Second)))
	}
	return fmt.Sprintf("%d/%d, %.0f/s, %d refused, %d failed, %s left",
		ended, p.total, perSecond, p.api.Monitor.Snapshot().Refused, p.failed.Load(), left.Round(time.Second))
}
