package testserver

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Model is the limits of one language model, each for a minute.
type Model struct {
	Requests int
	// Tokens is OpenAI's one limit, and Anthropic's limit on input. Only Anthropic has Output.
	Tokens, Output int
}

// Models are the figures of a server of language models. Its limits belong to
// the organisation, whatever key a request carries. Options.Work is the time of
// an answer, and Options.Noise how often the server is overloaded.
type Models struct {
	// Each applies to every model apart, except those that are Named.
	Each  Model
	Named map[string]Model
	// CharsPerToken is how the server counts text. Zero means 4.
	CharsPerToken float64
	// ReadsLate states the balances as they are when a whole answer leaves, not when its request came.
	ReadsLate bool
	// Unavailable makes OpenAI's overload a 503, in place of a 429.
	Unavailable bool
}

func (m Models) of(name string) Model { return cmp.Or(m.Named[name], m.Each) }

// prompt is what a server needs of a request's JSON.
type prompt struct {
	model            string
	stream           bool
	input, maxTokens int
	// output is how many tokens the answer will have.
	output int
}

// textLength counts a message's content, which is a string or a list of blocks, without keeping it.
type textLength int

func (l *textLength) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		*l = textLength(len(data) - len(`""`))
		return nil
	}
	var blocks []struct{ Text textLength }
	err := json.Unmarshal(data, &blocks)
	for _, block := range blocks {
		*l += block.Text
	}
	return err
}

// promptReader parses each body once, for parsing is most of what these servers cost.
type promptReader struct {
	Models
	seed   maphash.Seed
	parsed map[uint64]*prompt
}

func (m Models) reader() *promptReader {
	return &promptReader{m, maphash.MakeSeed(), map[uint64]*prompt{}}
}

// read sets the call's prompt, whose model is empty if the request is not valid.
func (r *promptReader) read(call *incoming) *prompt {
	const defaultOutput, mostCached = 256, 50_000
	hash := maphash.Bytes(r.seed, call.body)
	if call.prompt = r.parsed[hash]; call.prompt != nil {
		return call.prompt
	}
	var fields struct {
		Model               string
		Stream              bool
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		System              textLength
		Messages            []struct{ Content textLength }
	}
	if json.Unmarshal(call.body, &fields) != nil {
		fields.Model = ""
	}
	chars := fields.System
	for _, message := range fields.Messages {
		chars += message.Content
	}
	p := &prompt{model: fields.Model, stream: fields.Stream, maxTokens: max(fields.MaxTokens, fields.MaxCompletionTokens)}
	p.input = int(math.Ceil(float64(chars) / cmp.Or(r.CharsPerToken, 4)))
	p.output = 1 + int(call.throw()*float64(cmp.Or(p.maxTokens, defaultOutput)))
	if len(r.parsed) >= mostCached {
		clear(r.parsed)
	}
	r.parsed[hash], call.prompt = p, p
	return p
}

// answerWords is the text of every answer, in the pieces that a stream gives.
var answerWords = []string{"All", " is", " well."}

// streamed turns an answer into events, spread over its work. The headers come with the first.
func streamed(answer *reply, opening string, word func(text string) string, closing string) {
	const firstToken = 400 * time.Millisecond
	start := min(firstToken, answer.work/2)
	answer.parts = []part{{0, opening}}
	for _, text := range answerWords {
		answer.parts = append(answer.parts, part{(answer.work - start) / time.Duration(len(answerWords)), word(strconv.Quote(text))})
	}
	answer.parts, answer.work = append(answer.parts, part{0, closing}), start
	answer.say("Content-Type", "text/event-stream; charset=utf-8")
}

func needsModel(call *incoming, answer *reply, body string) (valid bool) {
	if call.prompt.model == "" {
		answer.status, answer.body, answer.work = http.StatusBadRequest, body, 0
	}
	return call.prompt.model != ""
}
