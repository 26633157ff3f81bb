package testserver

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"
)

// NewChatCompletions imitates OpenAI's POST /v1/chat/completions. A request is
// charged on admission the larger of max_tokens and its text's tokens, and gets
// nothing back. A refused request counts against the requests.
func NewChatCompletions(models Models, options Options) *Server {
	reader := models.reader()
	return newServer(api{
		newLimiter: PerMinute(models.Each.Requests).start,
		claims: func(call *incoming) []claim {
			p := reader.read(call)
			limits := models.of(p.model)
			requests, tokens := one("requests", p.model, PerMinute(limits.Requests)), one("tokens", p.model, PerMinute(limits.Tokens))
			requests.countsRefusals, requests.floored, tokens.cost = true, true, float64(max(p.input, p.maxTokens))
			return []claim{requests, tokens}
		},
		refuse:    openAIRefusal,
		succeed:   openAIAnswer,
		readsLate: models.ReadsLate,
		noise: func() *reply {
			status := http.StatusTooManyRequests
			if models.Unavailable {
				status = http.StatusServiceUnavailable
			}
			return jsonReply(status, openAIError("The engine is currently overloaded, please try again later.", "server_error", "null"))
		},
		announce: func(_ *http.Request, answer *reply, d decision) {
			stateUntilFull(answer, "Requests", d.each[0])
			stateUntilFull(answer, "Tokens", d.each[1])
		},
	}, options)
}

func openAIError(message, kind, code string) string {
	return fmt.Sprintf(`{"error":{"message":%q,"type":%q,"param":null,"code":%s}}`, message, kind, code)
}

func openAIRefusal(d decision) *reply {
	const code = `"rate_limit_exceeded"`
	model, cost := d.call.prompt.model, 1
	if d.name == "tokens" {
		cost = int(d.call.claims[1].cost)
	}
	if cost > d.limit {
		message := fmt.Sprintf("Request too large for %s on tokens per min (TPM): Limit %d, Requested %d.", model, d.limit, cost)
		return jsonReply(http.StatusTooManyRequests, openAIError(message, d.name, code))
	}
	message := fmt.Sprintf("Rate limit reached for %s on %s per min: Limit %d, Used %d, Requested %d.", model, d.name, d.limit, d.limit-d.remaining, cost)
	return jsonReply(http.StatusTooManyRequests, openAIError(message, d.name, code)).
		set("Retry-After", wholeSeconds(d.wait)).set("Retry-After-Ms", int(math.Ceil(float64(d.wait)/float64(time.Millisecond))))
}

func openAIAnswer(call *incoming, answer *reply) {
	if !needsModel(call, answer, `{"error":{"message":"The request names no model.","type":"invalid_request_error","param":null,"code":null}}`) {
		return
	}
	p := call.prompt
	head := fmt.Sprintf(`"id":"chatcmpl-1","created":%d,"model":%q`, time.Now().Unix(), p.model)
	if !p.stream {
		answer.body = fmt.Sprintf(`{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%q,"refusal":null},`+
			`"logprobs":null,"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
			head, strings.Join(answerWords, ""), p.input, p.output, p.input+p.output)
		return
	}
	chunk := func(delta, finish string) string {
		return `data: {` + head + `,"object":"chat.completion.chunk","choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + "}]}\n\n"
	}
	streamed(answer, chunk(`{"role":"assistant","content":""}`, "null"),
		func(text string) string { return chunk(`{"content":`+text+"}", "null") }, chunk("{}", `"stop"`)+"data: [DONE]\n\n")
}
