package throttle

import (
	"net/http"

	"github.com/evenpace-go/evenpace/internal/verdict"
)

// Verdict is what a response says became of its request. More values may be added.
type Verdict int

// The verdicts.
const (
	// Undecided leaves the response to the built-in rules.
	Undecided Verdict = iota
	// Answered means that the response is the result, be it a success or a rejection.
	Answered
	// Refused means that a limiter turned the request away and nothing was
	// done. The client slows down and sends it again, even if it is a write.
	Refused
	// NotProcessed means that nothing was done, for a reason other than the
	// rate. The client keeps its rate and sends it again, even if it is a write.
	NotProcessed
	// Hopeless means that the request was turned away and waiting will not
	// help. The caller gets the response at once.
	Hopeless
	// Failed means that the server could not answer and may have done the
	// work, as after a 500. It is sent again only if a repeat is harmless.
	Failed
)

// Judge gives the verdict on a response that the built-in rules would misread.
//
// It is called for every response, and must be safe for concurrent use. body
// is at most the first 64 KiB, with gzip undone, and is empty for a stream
// such as text/event-stream. A Judge must not change or keep its arguments.
type Judge func(status int, header http.Header, body []byte) Verdict

var kinds = map[Verdict]verdict.Kind{
	Answered: verdict.Answered, Refused: verdict.Refused, NotProcessed: verdict.NotProcessed,
	Hopeless: verdict.Hopeless, Failed: verdict.Failed,
}

// rule returns j as package verdict takes it. An unknown value counts as Undecided.
func (j Judge) rule() func(int, http.Header, []byte) verdict.Kind {
	if j == nil {
		return nil
	}
	return func(status int, header http.Header, body []byte) verdict.Kind { return kinds[j(status, header, body)] }
}
