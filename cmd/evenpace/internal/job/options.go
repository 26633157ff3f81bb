package job

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/jq"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/request"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
)

// Options are the flags of "evenpace run".
type Options struct {
	Files
	Request request.Options
	API     wiring.Flags
	Pack    PackOptions
	Answers jq.Flags
	Resend  Resend

	// Account stands in for the credentials, and Allow lists the doubts to go ahead in spite of.
	Account string
	Allow   []error
	// Scope is the field that names each row's limit, and OrderBy the one that rows keep their order by.
	Scope, OrderBy           string
	Concurrency, MaxRejected int
	// Limit, if not nil, is the most rows to send.
	Limit       *int
	KeyLifetime time.Duration
	Budgets     map[string]float64
	// LimitKnown says that the API's limit is known before its first answer.
	LimitKnown          bool
	DryRun, SkipBadRows bool

	Stdin io.Reader
	// Notices is where progress and warnings go.
	Notices io.Writer
}

// Resend says which rejected and unknown rows the user wants sent again.
type Resend struct {
	IDs               []string
	Rejected, Unknown bool
}

func (r Resend) wants(result batch.Result) bool {
	return result.Outcome == batch.Rejected && r.Rejected || result.Outcome == batch.Unknown && r.Unknown || slices.Contains(r.IDs, result.ID)
}

// PackOptions are --pack and the flags that go with it. Rows is zero without it.
type PackOptions struct {
	Rows, Bytes int
	Body, ID    string
	Atomic      bool
}

const rowsField = "{{rows}}"

func (o PackOptions) pack(profile string) (pack *batch.Pack, _ error) {
	switch {
	case o == PackOptions{}:
		return nil, nil
	case o.Rows == 0:
		return nil, errors.New("--pack-body, --pack-id, --pack-atomic and --pack-bytes need --pack")
	case strings.EqualFold(profile, "kard"):
		pack = batch.KardPack(o.Rows)
	case o.Body == "":
		return nil, fmt.Errorf(`--pack needs --profile kard, or the request's shape, as in --pack-body '{"records":%s}'`, rowsField)
	default:
		pack = &batch.Pack{Items: o.Rows}
	}
	pack.MaxBytes, pack.IDField, pack.Atomic = o.Bytes, o.ID, o.Atomic
	if o.Body != "" {
		if strings.Count(o.Body, rowsField) != 1 || strings.Count(o.Body, "{{") != 1 {
			return nil, fmt.Errorf("--pack-body must hold %s once, where the array goes, and no other field", rowsField)
		}
		pack.Prefix, pack.Suffix, _ = strings.Cut(strings.TrimSpace(o.Body), rowsField)
		if strings.HasSuffix(strings.TrimSpace(pack.Prefix), "[") && strings.HasPrefix(strings.TrimSpace(pack.Suffix), "]") {
			return nil, fmt.Errorf("--pack-body: %s is the whole array, so drop the [ ] around it", rowsField)
		}
	}
	return pack, nil
}

// toSend is how many of that many pending rows this run may send.
func (o *Options) toSend(pending int) int {
	if o.Limit != nil {
		return min(pending, *o.Limit)
	}
	return pending
}
