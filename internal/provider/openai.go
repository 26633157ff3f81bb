package provider

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// OpenAI limits requests and tokens for each organisation and model. Azure's
// service sends the same headers, at times with a balance and nothing else.
var openAI = provider{
	marks: []string{openAIRequests.Remaining, openAITokens.Remaining}, read: readOpenAI, explain: explainOpenAI,
	division: byModel, waitHeader: "Retry-After-Ms", adviceHeader: "X-Should-Retry",
}

var (
	openAIRequests = dialect.Fields{
		Limit: "X-Ratelimit-Limit-Requests", Remaining: "X-Ratelimit-Remaining-Requests", Resets: []string{"X-Ratelimit-Reset-Requests"},
	}
	openAITokens = dialect.Fields{
		Limit: "X-Ratelimit-Limit-Tokens", Remaining: "X-Ratelimit-Remaining-Tokens", Resets: []string{"X-Ratelimit-Reset-Tokens"},
		Unit: limit.AllTokens,
	}
	resetOf = map[limit.Unit]string{limit.Requests: openAIRequests.Resets[0], limit.AllTokens: openAITokens.Resets[0]}
)

// byModel leaves out the credential: an organisation's keys share its quotas.
var byModel = &Division{ByModel: true, WholeHost: true}

// Azure's longest windows, in seconds.
const azureRequestWindow, azureTokenWindow = 10, 60

func readOpenAI(header http.Header, clock time.Time) []limit.Reading {
	readings := append(openAIRequests.Read(header, clock), openAITokens.Read(header, clock)...)
	for i, reading := range readings {
		reset := first(header, resetOf[reading.Unit])
		if reset == "0" {
			// Azure may state that whatever is spent, so it says nothing.
			readings[i].Precision = 0
		}
		switch {
		case reading.Limit > 0 && strings.HasSuffix(reset, "s"):
			// A duration is the time until a bucket is full. Azure's windows have a bare number.
			readings[i].Refills = true
		case reading.Limit > 0 || readings[i].Precision > 0:
		case reading.Unit == limit.AllTokens:
			readings[i] = dialect.WithinWindow(reading, azureTokenWindow)
		default:
			readings[i] = dialect.WithinWindow(reading, azureRequestWindow)
		}
	}
	return readings
}

func explainOpenAI(r *Response) Finding {
	if r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	const noCredit = "insufficient_quota"
	body := parse[struct {
		Code  string
		Error struct{ Type, Code, Message string }
	}](r)
	switch {
	case body.Error.Type == noCredit, body.Error.Code == noCredit, body.Code == noCredit:
		// Alibaba says the same of a limit by the minute. OpenAI's own links to its manual, or has a finer code.
		if strings.Contains(body.Error.Message, "openai.com/") || cmp.Or(body.Error.Code, noCredit) != noCredit {
			return Finding{Cause: AccountStopped}
		}
		return Finding{Cause: OutOfQuota}
	case strings.HasPrefix(body.Error.Message, "Request too large"):
		return Finding{Cause: TooLarge}
	case body.Error.Type == "server_error":
		// The model is overloaded, by everybody's requests.
		return Finding{Cause: Busy}
	}
	return Finding{}
}
