package testserver

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"
)

// NewMessages imitates Anthropic's POST /v1/messages. Input is charged as an
// estimate, within a tenth of the truth, and corrected when the answer ends.
// Output is charged as it is produced, and a request needs only one token of it left.
func NewMessages(models Models, options Options) *Server {
	const overloaded = 529
	reader := models.reader()
	return newServer(api{
		newLimiter: PerMinute(models.Each.Requests).start,
		claims: func(call *incoming) []claim {
			// Thrown first, since reading throws only for a body that it has not seen.
			misjudged := 0.9 + 0.2*call.throw()
			p := reader.read(call)
			limits := models.of(p.model)
			input, output := one("input tokens", p.model, PerMinute(limits.Tokens)), one("output tokens", p.model, PerMinute(limits.Output))
			input.cost = math.Round(misjudged * float64(p.input))
			input.refund = input.cost - float64(p.input)
			if call.work > 0 {
				output.flow = float64(p.output-1) / call.work.Seconds()
			} else {
				output.refund = float64(1 - p.output)
			}
			return []claim{one("requests", p.model, PerMinute(limits.Requests)), input, output}
		},
		refuse: func(d decision) *reply {
			message := fmt.Sprintf("This request would exceed the rate limit for your organization of %d %s per minute.", d.limit, d.name)
			return jsonReply(http.StatusTooManyRequests, anthropicError("rate_limit_error", message)).set("Retry-After", wholeSeconds(d.wait))
		},
		succeed:   anthropicAnswer,
		readsLate: models.ReadsLate,
		noise:     func() *reply { return jsonReply(overloaded, anthropicError("overloaded_error", "Overloaded")) },
		announce:  anthropicAnnounce,
	}, options)
}

func anthropicError(kind, message string) string {
	return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"},"request_id":"req_1"}`
}

func anthropicAnnounce(_ *http.Request, answer *reply, d decision) {
	state := func(unit string, d decision, step int) {
		prefix := "Anthropic-Ratelimit-" + unit
		full := time.Unix(int64(unixAfter(d.now.Add(d.reset))), 0)
		answer.set(prefix+"-Limit", d.limit).set(prefix+"-Remaining", (d.remaining+step/2)/step*step).say(prefix+"-Reset", full.UTC().Format(time.RFC3339))
	}
	requests, input, output := d.each[0], d.each[1], d.each[2]
	tightest := input
	if output.remaining < input.remaining {
		tightest = output
	}
	state("Requests", requests, 1)
	state("Input-Tokens", input, 1000)
	state("Output-Tokens", output, 1000)
	state("Tokens", tightest, 1000)
}

func anthropicAnswer(call *incoming, answer *reply) {
	if !needsModel(call, answer, anthropicError("invalid_request_error", "The request names no model.")) {
		return
	}
	p := call.prompt
	message := func(content, stop string, output int) string {
		return fmt.Sprintf(`{"id":"msg_1","type":"message","role":"assistant","model":%q,"content":[%s],"stop_reason":%s,"stop_sequence":null,`+
			`"usage":{"input_tokens":%d,"output_tokens":%d}}`, p.model, content, stop, p.input, output)
	}
	if !p.stream {
		answer.body = message(`{"type":"text","text":"`+strings.Join(answerWords, "")+`"}`, `"end_turn"`, p.output)
		return
	}
	event := func(kind, fields string) string {
		return "event: " + kind + "\ndata: {\"type\":\"" + kind + `"` + fields + "}\n\n"
	}
	streamed(answer,
		event("message_start", `,"message":`+message("", "null", 1))+event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		func(text string) string {
			return event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":`+text+"}")
		},
		event("content_block_stop", `,"index":0`)+
			event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":%d}`, p.output))+
			event("message_stop", ""))
}
