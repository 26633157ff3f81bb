package jq

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestConditions(t *testing.T) {
	judge, err := NewJudge(Conditions{Rejected: ".ok == false", Refused: `.errors[]? == "slow"`, Failed: `.id == 9007199254740993 or $status == 299`})
	require.NoError(t, err)
	for body, want := range map[string]throttle.Verdict{
		`{"ok":true}`: throttle.Undecided, `{"ok":false}`: throttle.Hopeless, `{"ok":false,"errors":["x","slow"]}`: throttle.Refused,
		`{"id":9007199254740993}`: throttle.Failed, `{"id":9007199254740992}`: throttle.Undecided, "": throttle.Undecided, "ok": throttle.Undecided,
	} {
		got, err := judge.Check(200, []byte(body))
		require.NoError(t, err)
		assert.Equal(t, want, got, body)
	}
	for _, body := range []string{`{"ok":fal`, `{}{"ok":false}`, `[1]`} {
		_, err := judge.Check(200, []byte(body))
		assert.Error(t, err, body)
	}
	assert.Equal(t, throttle.Failed, judge.ForClient()(299, nil, []byte("{}")))
	assert.Equal(t, throttle.Undecided, judge.ForClient()(500, nil, []byte(`{"ok":false}`)))
	assert.Equal(t, throttle.Undecided, judge.ForClient()(429, nil, []byte(`{"id":9007199254740993}`)))
}

func TestASlowExpressionIsBounded(t *testing.T) {
	_, err := newJudge(Conditions{Rejected: "def f: f; f"}, time.Millisecond)
	assert.ErrorContains(t, err, "--rejected-if: it takes too long")

	judge, err := NewJudge(Conditions{Rejected: "if .spin then last(repeat(1)) else false end"})
	require.NoError(t, err)
	judge.all[0].limit = time.Millisecond
	for range timeoutsToGiveUp {
		_, err = judge.Check(200, []byte(`{"spin":true}`))
		assert.ErrorIs(t, err, errSlow)
	}
	judge.all[0].limit = time.Hour
	_, err = judge.Check(200, []byte(`{"spin":true}`))
	assert.ErrorIs(t, err, errSlow, "it is not run again")
}

func TestAnExpressionCannotReadTheEnvironment(t *testing.T) {
	t.Setenv("TOKEN", "secret")
	judge, err := NewJudge(Conditions{Rejected: "env.TOKEN // $ENV.TOKEN"})
	require.NoError(t, err)
	got, err := judge.Check(200, []byte("{}"))
	require.NoError(t, err)
	assert.Equal(t, throttle.Undecided, got)
}

func TestFailures(t *testing.T) {
	failures, err := Failures(".failed[]")
	require.NoError(t, err)
	got, err := failures(200, []byte(`{"failed":[{"id":12345678901234567890,"error":"no"},{"index":0},{"index":-1}]}`))
	require.NoError(t, err)
	assert.Equal(t, []batch.Failure{
		{ID: "12345678901234567890", Error: []byte(`"no"`)}, {Position: 1, Error: []byte(`{"index":0}`)}, {Position: -1, Error: []byte(`{"index":-1}`)},
	}, got)

	got, err = failures(204, nil)
	assert.NoError(t, err)
	assert.Empty(t, got)
	for _, body := range []string{"", `{"failed":[1]}`, `{"failed":[`, `{}`} {
		_, err := failures(207, []byte(body))
		assert.Error(t, err, body)
	}
}
