package sim

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// The URLs of the language models' jobs.
const (
	ChatCompletionsURL = "http://api.test/v1/chat/completions"
	MessagesURL        = "http://api.test/v1/messages"
)

// Prompts describes a job for a language model.
type Prompts struct {
	Calls, Workers int
	// Least and Most bound a prompt's tokens, at four characters each. Small
	// prompts are the commoner: sizes are even on a logarithmic scale.
	Least, Most int
	MaxTokens   int
	// Streamed is how many calls in every ten ask for a stream.
	Streamed int
	// Models share the calls equally, in this order unless Interleaved.
	Models      []string
	Interleaved bool
}

// Tokens is the size of the nth prompt.
func (p Prompts) Tokens(n int) int {
	share := rand.New(rand.NewPCG(uint64(n), 6)).Float64()
	return int(float64(p.Least) * math.Pow(float64(p.Most)/float64(p.Least), share))
}

// Model is the model of the nth prompt.
func (p Prompts) Model(n int) string {
	switch {
	case len(p.Models) == 0:
		return "large"
	case p.Interleaved:
		return p.Models[n%len(p.Models)]
	}
	return p.Models[n*len(p.Models)/p.Calls]
}

func (p Prompts) job(url string) Job {
	text := strings.Repeat("the ", p.Most)
	return Job{Calls: p.Calls, Workers: p.Workers, URL: url, Offered: inOrder, Shape: func(n int, call *Call) {
		call.Body = `{"model":"` + p.Model(n) + `","max_tokens":` + strconv.Itoa(p.MaxTokens) + `,"stream":` + strconv.FormatBool(n%10 < p.Streamed) +
			`,"messages":[{"role":"user","content":"` + call.ID + " " + text[:max(0, 4*p.Tokens(n)-len(call.ID)-1)] + `"}]}`
		if url == MessagesURL {
			call.Header["X-Api-Key"], call.Header["Anthropic-Version"] = []string{Account}, []string{"2023-06-01"}
			delete(call.Header, "Authorization")
		}
	}}
}

// inOrder is an Offered rate that only fixes the order in which the calls reach the client.
const inOrder = 1e6

func openAI(limits testserver.Models, p Prompts) Scenario {
	return served(func(o testserver.Options) *testserver.Server { return testserver.NewChatCompletions(limits, o) }, p.job(ChatCompletionsURL))
}

func anthropic(limits testserver.Models, p Prompts) Scenario {
	return served(func(o testserver.Options) *testserver.Server { return testserver.NewMessages(limits, o) }, p.job(MessagesURL))
}

func eachModel(requests, tokens, output int) testserver.Models {
	return testserver.Models{Each: testserver.Model{Requests: requests, Tokens: tokens, Output: output}}
}

// oversized adds, beside an OpenAI job, requests of so many tokens that they are larger than the whole quota.
// Each must be sent once, and fail, and the job is measured against itself without them.
func (s Scenario) oversized(requests, tokens int, after time.Duration) Scenario {
	s = s.measuredAgainst(s)
	s.Beside = Prompts{Calls: requests, Workers: requests, Least: tokens, Most: tokens, MaxTokens: 16}.job(ChatCompletionsURL)
	s.BesideAfter, s.BesideFails = after, true
	return s.also(refusedAtLeast(requests))
}
