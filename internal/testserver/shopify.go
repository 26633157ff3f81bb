package testserver

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// NewShopifyGraphQL keeps a bucket of points, states it in the body, and refuses
// with a 200. A request asks for 10 points, plus N if its text holds "first: N".
// It uses from none to all of those N, and gets the rest back when it is done.
func NewShopifyGraphQL(points Bucket, options Options) *Server {
	const mutationCost = 10
	return newServer(api{
		newLimiter: points.start,
		claims: func(call *incoming) []claim {
			_, rest, _ := strings.Cut(call.Body, "first: ")
			asked, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))])
			c := one("", "", points)
			c.cost, c.refund = float64(mutationCost+asked), float64(int(call.throw()*float64(asked+1)))
			return []claim{c}
		},
		refuse: fixed(http.StatusOK, `{"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}]}`),
		succeed: func(_ *incoming, answer *reply) {
			answer.body = `{"data":{"productUpdate":{"product":` + answer.body + `,"userErrors":[]}}}`
		},
		readsLate: true,
		announce: func(_ *http.Request, answer *reply, d decision) {
			if answer.status != http.StatusOK {
				return
			}
			c, actual := d.call.claims[0], "null"
			if d.admitted {
				actual = strconv.Itoa(int(c.cost - c.refund))
			}
			answer.body = fmt.Sprintf(`%s,"extensions":{"cost":{"requestedQueryCost":%.0f,"actualQueryCost":%s,`+
				`"throttleStatus":{"maximumAvailable":%d.0,"currentlyAvailable":%d,"restoreRate":%.1f}}}}`,
				strings.TrimSuffix(answer.body, "}"), c.cost, actual, d.limit, d.remaining, d.rate)
		},
	}, options)
}
