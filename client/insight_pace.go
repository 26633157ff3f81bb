package client

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/throttle"
)

// What package batch and the command ask of the pacer. None of it visits an
// idle scope, of which a job may have thousands.

func (t *transport) States() []throttle.State { return t.pacer.Busy() }

func (t *transport) Queued() int { return t.pacer.Queued() }

func (t *transport) Forecast(calls int) time.Duration { return t.pacer.Forecast(calls) }

// Pace adds up the scopes that hold calls back or, if none does, those that
// have calls in flight. Scopes nest, so it leaves out one that lies in another.
func (t *transport) Pace() (perSecond float64, queued int) {
	var holding, flying float64
	wider := ""
	for _, scope := range t.pacer.Busy() {
		if scope.InFlight > 0 {
			flying += scope.Rate
		}
		queued += scope.Queued
		nested := wider != "" && (strings.HasPrefix(scope.Scope, wider+"#") || strings.HasPrefix(scope.Scope, wider+"/"))
		if scope.Queued > 0 && !nested && !math.IsInf(scope.Rate, 1) {
			holding, wider = holding+scope.Rate, strings.TrimSuffix(scope.Scope, "#all")
		}
	}
	if perSecond = cmp.Or(holding, flying); perSecond == 0 {
		const sample = 100
		perSecond = sample / max(t.Forecast(sample).Seconds(), math.SmallestNonzeroFloat64)
	}
	return perSecond, queued
}
