package provider

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Shopify keeps a leaky bucket: of requests for REST, stated in a header, and
// of points for GraphQL, stated in the body. GraphQL refuses with a 200.
var shopify = provider{marks: []string{shopifyCallLimit}, read: readShopify, explain: explainShopify}

// shopifyCallLimit holds the bucket's use and size, as in "32/40".
const shopifyCallLimit = "X-Shopify-Shop-Api-Call-Limit"

func readShopify(header http.Header, _ time.Time) []limit.Reading {
	usedText, sizeText, _ := strings.Cut(first(header, shopifyCallLimit), "/")
	used, counted := dialect.Number(usedText)
	size, sized := dialect.Number(sizeText)
	if !sized || !counted {
		return nil
	}
	return []limit.Reading{{Name: "shopify", Limit: size, Remaining: size - used, Refills: true}}
}

func explainShopify(r *Response) Finding {
	answer := r.graphQLAnswer()
	coded := func(code string) bool {
		return answer.turnedAway(func(e graphQLError) bool { return e.Extensions.Code == code })
	}
	var finding Finding
	points, stated := shopifyPoints(answer.Extensions)
	if stated {
		finding.Readings = []limit.Reading{points}
	}
	switch {
	case answer.holdsData():
		finding.Cause = Executed
	case coded("MAX_COST_EXCEEDED"), coded("THROTTLED") && stated && points.Reserved > points.Limit:
		finding.Cause = TooLarge
	case coded("THROTTLED"):
		finding.Cause = RateLimited
		if stated {
			finding.Wait = dialect.Duration(max(0, points.Reserved-points.Remaining) / points.Rate)
		}
	}
	return finding
}

func shopifyPoints(extensions json.RawMessage) (points limit.Reading, stated bool) {
	var fields struct {
		Cost struct {
			RequestedQueryCost, ActualQueryCost float64
			ThrottleStatus                      struct{ MaximumAvailable, CurrentlyAvailable, RestoreRate float64 }
		}
	}
	if extensions == nil {
		return points, false
	}
	_ = json.Unmarshal(extensions, &fields)
	cost, bucket := fields.Cost, fields.Cost.ThrottleStatus
	points = limit.Reading{
		Name: "shopify points", Unit: limit.Points, Limit: bucket.MaximumAvailable, Remaining: bucket.CurrentlyAvailable,
		Refills: true, Rate: bucket.RestoreRate, Cost: cost.ActualQueryCost, Reserved: cost.RequestedQueryCost,
	}
	return points, points.Rate > 0 && dialect.Believable(points)
}
