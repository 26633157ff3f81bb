package pack

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/verdict"
)

func TestJudge(t *testing.T) {
	first := func(status int, said string) []Failure {
		return []Failure{{ID: "a", Status: status, Error: []byte(said)}}
	}
	rejects := verdict.Word{Kind: verdict.Hopeless}
	// Each letter of want is an element's fate: done, rejected, unknown, not sent, or going again.
	for name, c := range map[string]struct {
		status int
		body   string
		claims Claims
		want   string
	}{
		"none named":            {200, `{}`, Claims{}, "dd"},
		"one named":             {200, `{}`, Claims{Failures: first(0, "")}, "rd"},
		"named as a success":    {200, `{}`, Claims{Failures: first(201, "")}, "dd"},
		"a success that denies": {200, `{}`, Claims{Failures: first(200, `{"ok":false}`)}, "ud"},
		"named as both":         {200, `{}`, Claims{Failures: append(first(201, ""), first(400, "")...)}, "ud"},
		"refused":               {200, `{}`, Claims{Failures: first(429, "")}, "gd"},
		"refused, and bad":      {200, `{}`, Claims{Failures: append(first(429, ""), first(400, "")...)}, "rd"},
		"locked, by its words":  {200, `{}`, Claims{Failures: first(0, `[{"statusCode":"UNABLE_TO_LOCK_ROW"}]`)}, "gd"},
		"failed":                {200, `{}`, Claims{Failures: first(503, "")}, "ud"},
		"unauthorised":          {200, `{}`, Claims{Failures: first(401, "")}, "nd"},
		"a stranger":            {200, `{}`, Claims{Failures: []Failure{{ID: "z"}}}, "uu"},
		"perhaps others":        {200, `{}`, Claims{Failures: first(0, ""), Err: errors.New("cut")}, "ru"},

		"turned down":         {400, ``, Claims{Failures: first(0, "")}, "ru"},
		"turned down, atomic": {422, ``, Claims{Failures: first(0, ""), Atomic: true}, "rg"},
		"no bulk route":       {404, ``, Claims{Atomic: true}, "rr"},
		"too large":           {413, ``, Claims{}, "gg"},

		"rejected in a 200":         {200, `{}`, Claims{Word: rejects}, "rr"},
		"rejected in a 200, atomic": {200, `{}`, Claims{Word: rejects, Atomic: true}, "gg"},
		"rejected, after some work": {200, `[{"success":true}]`, Claims{Word: rejects, Atomic: true}, "uu"},
	} {
		a := &verdict.Answer{Status: c.status, Body: []byte(c.body), Request: verdict.Request{Packed: true}}
		rulings, got := Judge(a, c.claims, 2, func() []string { return []string{"a", "b"} }), ""
		for index := range 2 {
			part, named := rulings.Named[index]
			if !named {
				part = Part{Ruling: rulings.Rest, Again: rulings.Setback != NoSetback}
			}
			if letter := map[verdict.Fate]string{verdict.Done: "d", verdict.Rejected: "r", verdict.Unknown: "u", verdict.Unprocessed: "n"}[part.Fate]; part.Again {
				got += "g"
			} else {
				got += letter
			}
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestARefusedElementWaitsForTheLongestThatIsAsked(t *testing.T) {
	for want, seconds := range map[time.Duration][3]string{3 * time.Second: {"3", "1", "1"}, 4 * time.Second: {"1", "4", "1"}, 5 * time.Second: {"1", "1", "5"}} {
		a := &verdict.Answer{
			Status: 200, Header: http.Header{"Retry-After": {seconds[0]}}, Request: verdict.Request{Packed: true},
			Body: []byte(`{"responses":[{"headers":{"retry-after":"` + seconds[1] + `"}}]}`),
		}
		refused := Failure{Position: 1, Status: 429, Error: []byte(`{"parameters":{"retry_after":` + seconds[2] + `}}`)}
		assert.Equal(t, want, Judge(a, Claims{Failures: []Failure{refused}}, 1, func() []string { return []string{""} }).Wait)
	}
}
