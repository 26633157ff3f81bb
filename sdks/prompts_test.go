package sdks_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// The job needs about 20 minutes' tokens, so that half of it queues for longer
// than the 10 minutes that Anthropic's SDK allows a call.
var (
	prompts = sim.Prompts{Calls: 1000, Least: 100, Most: 4000, MaxTokens: 256}
	models  = testserver.Models{Each: testserver.Model{Requests: 1000, Tokens: 50_000, Output: 20_000}}
	slowly  = testserver.Options{
		Latency: 60 * time.Millisecond, Work: testserver.Span{Min: 2 * time.Second, Max: 20 * time.Second},
		Nuisances: testserver.Nuisances{Noise: testserver.Noise{Share: 0.02}},
	}
)

const (
	apiKey     = "test-key"
	fullAnswer = "All is well."
)

func prompt(n int) string { return fmt.Sprint(n, strings.Repeat(" the", prompts.Tokens(n))) }

func streamed(n int) bool { return n%4 == 0 }

func checkAnswer(text string, err error) error {
	if err == nil && text != fullAnswer {
		return fmt.Errorf("the answer is %q", text)
	}
	return err
}

func assertEachAnsweredOnce(t *testing.T, server *testserver.Server, failed int) {
	assert.Zero(t, failed)
	assert.Equal(t, prompts.Calls, server.Stats().Applied)
	assert.Zero(t, server.Stats().Early)
	assert.Less(t, server.Stats().Refused, prompts.Calls/20)
}
