package sdks_test

import (
	"context"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func newOpenAI(t *testing.T, paced factory) openai.Client {
	hc, err := paced.New(client.WithRepeatableWrites(), client.WithAttemptTimeout(10*time.Minute))
	require.NoError(t, err)
	sdk := openai.NewClient(
		option.WithAPIKey(apiKey),
		option.WithHTTPClient(hc),
		option.WithMaxRetries(0),
	)
	return sdk
}

func askOpenAI(ctx context.Context, sdk openai.Client, text string, stream bool) (string, error) {
	params := openai.ChatCompletionNewParams{
		Model: "large", MaxCompletionTokens: openai.Int(int64(prompts.MaxTokens)),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(text)},
	}
	if !stream {
		completion, err := sdk.Chat.Completions.New(ctx, params)
		if err != nil {
			return "", err
		}
		return completion.Choices[0].Message.Content, nil
	}
	var answer string
	chunks := sdk.Chat.Completions.NewStreaming(ctx, params)
	defer chunks.Close()
	for chunks.Next() {
		answer += chunks.Current().Choices[0].Delta.Content
	}
	return answer, chunks.Err()
}

func TestOpenAI(t *testing.T) {
	virtually(t, "the recipe", func(t *testing.T) {
		server := testserver.NewChatCompletions(models, slowly)
		sdk := newOpenAI(t, over(server))
		assertEachAnsweredOnce(t, server, job(t, server, prompts.Calls, func(n int) error {
			return checkAnswer(askOpenAI(t.Context(), sdk, prompt(n), streamed(n)))
		}))
	})
	virtually(t, "a prompt larger than the quota is sent once", func(t *testing.T) {
		server := testserver.NewChatCompletions(testserver.Models{Each: testserver.Model{Requests: 100, Tokens: 50}}, testserver.Options{})
		_, err := askOpenAI(t.Context(), newOpenAI(t, over(server)), prompt(0), false)
		var problem *openai.Error
		require.ErrorAs(t, err, &problem)
		assert.Contains(t, problem.Message, "Request too large")
		assert.Equal(t, 1, server.Stats().Requests)
	})
}
