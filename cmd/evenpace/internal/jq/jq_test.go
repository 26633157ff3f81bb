package jq

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/throttle"
)

func compiled(t *testing.T, flags Flags) *Reader {
	r, err := flags.Compile(flags.PackFailed != "")
	require.NoError(t, err)
	return r
}

func answer(status int, body string) batch.Answer {
	return batch.Answer{Status: status, Header: http.Header{"Location": {"/a/7"}}, Body: []byte(body)}
}

func TestConditions(t *testing.T) {
	r := compiled(t, Flags{Rejected: ".ok == false", Refused: `.errors[]? == "slow"`, Failed: `.id == 9007199254740993 or $status == 299`})
	for body, want := range map[string]throttle.Verdict{
		`{"ok":true}`: throttle.Undecided, `{"ok":false}`: throttle.Hopeless, `{"ok":false,"errors":["x","slow"]}`: throttle.Refused,
		`{"id":9007199254740993}`: throttle.Failed, `{"id":9007199254740992}`: throttle.Undecided, "": throttle.Undecided, "<html>": throttle.Undecided,
		`{"ok":fal`: throttle.Failed, `{}{"ok":false}`: throttle.Failed, `[1]`: throttle.Failed,
	} {
		assert.Equal(t, want, r.Read(answer(200, body)).Verdict, body)
	}
	assert.Equal(t, throttle.Undecided, r.Read(answer(400, `[1]`)).Verdict)
	assert.Equal(t, throttle.Refused, r.Read(answer(400, `{"errors":["slow"]}`)).Verdict)

	judge := r.ForClient()
	assert.Equal(t, throttle.Failed, judge(299, nil, []byte("{}")))
	assert.Equal(t, throttle.Failed, judge(299, http.Header{"Content-Length": {"0"}}, nil))
	assert.Equal(t, throttle.Undecided, judge(299, nil, nil), "a stream, of which it saw nothing")
	assert.Equal(t, throttle.Undecided, judge(500, nil, []byte(`{"ok":false}`)))
	assert.Equal(t, throttle.Undecided, judge(429, nil, []byte(`{"id":9007199254740993}`)))
}

func TestDoneIf(t *testing.T) {
	for text, bodies := range map[string][2]string{
		`.ok`:         {`{"ok":true,"errors":[1]}`, "<html>"},
		`. == "fine"`: {"fine\n", "{}"},
		`. == null and $status == 200 and $headers.location == "/a/7"`: {"", "{}"},
	} {
		r := compiled(t, Flags{Done: text})
		assert.Equal(t, throttle.Answered, r.Read(answer(200, bodies[0])).Verdict, text)
		assert.Equal(t, throttle.Failed, r.Read(answer(200, bodies[1])).Verdict, text)
		assert.Equal(t, throttle.Undecided, r.Read(answer(500, bodies[0])).Verdict, text)
	}
	stored := batch.Answer{Status: 200}
	assert.Zero(t, compiled(t, Flags{Done: "$headers.location"}).Read(stored).Verdict, "its headers were not kept")
}

func TestARefusalNeedsAPromise(t *testing.T) {
	assert.Equal(t, throttle.Undecided, compiled(t, Flags{Refused: ".ok | not"}).ForClient()(502, nil, nil))
	assert.Equal(t, throttle.Refused, compiled(t, Flags{Refused: "$status == 503"}).ForClient()(503, nil, nil))

	judge := compiled(t, Flags{Refused: ".slow", PackFailed: ".failed[]?"}).ForClient()
	assert.Equal(t, throttle.Refused, judge(200, nil, []byte(`{"slow":true}`)))
	assert.Equal(t, throttle.Undecided, judge(200, nil, []byte(`{"slow":true,"failed":[{"id":1}]}`)))
	assert.Equal(t, throttle.Undecided, judge(200, nil, []byte(`{"slow":true,"responses":[{"status":201}]}`)))
}

func TestASlowExpressionIsBounded(t *testing.T) {
	_, err := (&Flags{Rejected: "def f: f; f"}).compile(false, time.Millisecond)
	assert.ErrorContains(t, err, "--rejected-if: it takes too long")

	r := compiled(t, Flags{Rejected: "if .spin then last(repeat(1)) else false end"})
	r.rejected.limit = time.Millisecond
	for range timeoutsToGiveUp {
		assert.Contains(t, r.Read(answer(200, `{"spin":true}`)).Reason, errSlow.Error())
	}
	r.rejected.limit = time.Hour
	assert.Contains(t, r.Read(answer(200, `{"spin":true}`)).Reason, errSlow.Error(), "it is not run again")
}

func TestAnExpressionCannotReadTheEnvironment(t *testing.T) {
	t.Setenv("TOKEN", "secret")
	assert.Zero(t, compiled(t, Flags{Rejected: "env.TOKEN // $ENV.TOKEN"}).Read(answer(200, "{}")).Verdict)
}

func TestFailures(t *testing.T) {
	read := func(status int, body string) batch.Reading {
		return compiled(t, Flags{PackFailed: ".failed[]"}).Read(batch.Answer{Status: status, Body: []byte(body), Elements: 3})
	}
	assert.Equal(t, []batch.Failure{
		{ID: "12345678901234567890", Status: 429, Error: []byte(`"no"`)}, {Position: 1, Error: []byte(`{"index":0,"status":"bad"}`)}, {Position: -1, Error: []byte(`{"index":-1}`)},
	}, read(200, `{"failed":[{"id":12345678901234567890,"status":"429","error":"no"},{"index":0,"status":"bad"},{"index":-1}]}`).Failures)
	assert.NotNil(t, read(207, `{"failed":[]}`).Failures)
	assert.Zero(t, read(204, ""))
	for _, body := range []string{`{"failed":[1]}`, `{"failed":[`, `{}`} {
		assert.Equal(t, throttle.Failed, read(207, body).Verdict, body)
	}
}

func TestPicks(t *testing.T) {
	r := compiled(t, Flags{Picks: []string{"id=.id", "at=$headers.location", "own=.each[$index]", "all=.each[]", "bad=.id.x", "same=.id == 1"}})
	a := answer(201, `{"id":12345678901234567890,"each":[1.10,"b"]}`)
	a.Elements = 2
	assert.Equal(t, batch.Reading{Picks: map[string][]json.RawMessage{
		"id": {[]byte("12345678901234567890")}, "at": {[]byte(`"/a/7"`)}, "own": {[]byte("1.10"), []byte(`"b"`)},
		"all": {[]byte(`[1.10,"b"]`)}, "bad": {nil}, "same": {[]byte("false")},
	}}, r.Read(a))
	a.Header = nil
	assert.NotContains(t, r.Read(a).Picks, "at", "the stored value stays")
}

func TestOfALargeAnswerOnlyWhatIsNeededIsParsed(t *testing.T) {
	large := answer(200, `{"rows":[`+strings.Repeat("{},", maxValues/objectWeight)+`{}],"ok":true,"at":0,"ids":[5]}`)
	assert.Equal(t, throttle.Answered, compiled(t, Flags{Done: `.ok and (.ids[.at] | . == 5) and $status == 200`}).Read(large).Verdict)
	assert.Contains(t, compiled(t, Flags{Done: ".rows"}).Read(large).Reason, errTooMany.Error())

	large = answer(200, `{"text":"`+strings.Repeat("x", largeBody)+`","ok":true}`)
	for _, text := range []string{`length == 2`, `.ok as $ok | .text`, `.["ok"]`, `"\(.ok)" == "true"`, `[.[]] | length == 2`, `.a = 1 | .ok`, `(.a // .) | .ok`} {
		assert.Equal(t, throttle.Answered, compiled(t, Flags{Done: text}).Read(large).Verdict, text)
	}
}

func TestFlagsThatMakeNoSense(t *testing.T) {
	for want, args := range map[string][]string{
		"cannot be empty": {"--done-if", " "}, "was given twice": {"--done-if=.a", "--done-if=.b"}, "needs --pack": {"--pack-failed=.[]"},
		"as in --pick id=.id": {"--pick=.a == 1"}, "--pick a is given twice": {"--pick=a=.a", "--pick=a=.b"}, "--pick a is not a valid": {"--pick=a=.["},
	} {
		var flags Flags
		cmd := &cobra.Command{}
		flags.Register(cmd)
		err := cmd.ParseFlags(args)
		if err == nil {
			_, err = flags.Compile(false)
		}
		assert.ErrorContains(t, err, want)
	}
	flags := Flags{Picks: []string{"cost=.cost", "own=.[$index]"}}
	assert.NoError(t, flags.CanTotal("cost"))
	assert.Error(t, flags.CanTotal("own"))
	assert.Error(t, flags.CanTotal("other"))
}
