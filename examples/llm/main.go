// Command llm sends a batch of prompts to a language model, all at once. The
// client reads the model's quotas from the answers, and holds each prompt
// until there are tokens for it.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context) error {
	// The job needs about a minute's tokens, so its last prompts wait a little.
	const prompts, tokensAMinute = 100, 115_000
	api := demo.LanguageModel(tokensAMinute)
	defer api.Close()

	// A prompt does no harm if it is sent twice, so it may be retried after a 500.
	// The timeout leaves out the time that a prompt spends queueing.
	hc, err := client.New(client.WithRepeatableWrites(), client.WithAttemptTimeout(10*time.Minute))
	if err != nil {
		return err
	}
	answers := make([]string, prompts)
	if err := demo.Each(prompts, prompts, func(row int) (err error) {
		report := strings.Repeat("All systems ran as planned. ", 100+row*9/10)
		answers[row], err = ask(ctx, hc, api.URL, fmt.Sprintf("Summarise report %d: %s", row, report))
		return err
	}); err != nil {
		return err
	}
	fmt.Printf("%d prompts answered; the last: %s\n", api.Stats().Applied, answers[prompts-1])
	return nil
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func ask(ctx context.Context, hc *http.Client, baseURL, prompt string) (string, error) {
	body, err := json.Marshal(struct {
		Model     string    `json:"model"`
		MaxTokens int       `json:"max_tokens"`
		Messages  []message `json:"messages"`
	}{"example-model", 200, []message{{"user", prompt}}})
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+demo.APIKey)
	resp, err := hc.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if err := client.ResponseError(resp); err != nil {
		return "", err
	}
	var completion struct{ Choices []struct{ Message message } }
	if err := json.NewDecoder(resp.Body).Decode(&completion); err != nil {
		return "", err
	}
	if len(completion.Choices) == 0 {
		return "", errors.New("the answer has no choices")
	}
	return completion.Choices[0].Message.Content, nil
}
