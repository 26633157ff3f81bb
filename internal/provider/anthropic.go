package provider

import (
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Anthropic keeps token buckets of requests, input tokens and output tokens,
// for each organisation and class of model. A reset is when one is full again.
var anthropic = provider{
	marks: []string{anthropicRequests.Remaining, anthropicInput.Remaining, anthropicOutput.Remaining, anthropicTokens.Remaining},
	read:  readAnthropic, explain: explainAnthropic, division: byModel,
}

const (
	statusOverloaded = 529
	// Its limits are by the minute, and its balances of tokens are rounded to the nearest thousand.
	anthropicPeriod, anthropicRounding = 60, 1000
)

var (
	anthropicRequests = anthropicFields("Requests", limit.Requests)
	anthropicInput    = anthropicFields("Input-Tokens", limit.InputTokens)
	anthropicOutput   = anthropicFields("Output-Tokens", limit.OutputTokens)
	anthropicTokens   = anthropicFields("Tokens", limit.AllTokens)
)

func anthropicFields(name string, unit limit.Unit) dialect.Fields {
	prefix := "Anthropic-Ratelimit-" + name
	return dialect.Fields{Limit: prefix + "-Limit", Remaining: prefix + "-Remaining", Resets: []string{prefix + "-Reset"}, Unit: unit}
}

func readAnthropic(header http.Header, clock time.Time) []limit.Reading {
	tokens := append(anthropicInput.Read(header, clock), anthropicOutput.Read(header, clock)...)
	for _, total := range anthropicTokens.Read(header, clock) {
		// It is a workspace's own limit, unless it repeats one of the other two, or their sum.
		sum, repeats := 0.0, false
		for _, part := range tokens {
			sum, repeats = sum+part.Limit, repeats || part.Limit == total.Limit && part.Remaining <= total.Remaining+anthropicRounding
		}
		if len(tokens) == 0 || !repeats && total.Limit != sum {
			tokens = append(tokens, total)
		}
	}
	readings := append(anthropicRequests.Read(header, clock), tokens...)
	for i := range readings {
		reading := &readings[i]
		reading.Refills, reading.Rate = true, reading.Limit/anthropicPeriod
		if reading.Unit != limit.Requests {
			reading.Rounding = anthropicRounding
			if reading.Limit > 0 {
				// A full bucket can be rounded up past its size.
				reading.Remaining = min(reading.Remaining, reading.Limit)
			}
		}
	}
	return readings
}

// anthropicStops begin the 400s for no credit, and for a limit on spending that the user has set.
var anthropicStops = []string{"your credit balance is too low", "you have reached your specified "}

func explainAnthropic(r *Response) Finding {
	if r.Status < http.StatusBadRequest {
		return Finding{}
	}
	problem := parse[struct {
		Error struct {
			Type, Message string
			Details       struct {
				Code string `json:"error_code"`
			}
		}
	}](r).Error
	switch {
	case r.Status == statusOverloaded && problem.Type == "overloaded_error":
		return Finding{Cause: Busy}
	case r.Status == http.StatusTooManyRequests && problem.Details.Code == "enforced_spend_limit_reached",
		r.Status == http.StatusPaymentRequired && problem.Type == "billing_error",
		r.Status == http.StatusBadRequest && beginsWithAny(problem.Message, anthropicStops):
		return Finding{Cause: AccountStopped}
	}
	return Finding{}
}
