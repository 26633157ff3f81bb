package sdks_test

import (
	"context"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func newAnthropic(t *testing.T, paced factory) anthropic.Client {
	hc, err := paced.New(client.WithRepeatableWrites(), client.WithAttemptTimeout(10*time.Minute))
	require.NoError(t, err)
	sdk := anthropic.NewClient(
		option.WithAPIKey(apiKey),
		option.WithHTTPClient(hc),
		option.WithMaxRetries(0),
		option.WithRequestTimeout(24*time.Hour),
	)
	return sdk
}

func askAnthropic(ctx context.Context, sdk anthropic.Client, text string, stream bool) (string, error) {
	params := anthropic.MessageNewParams{
		Model: "large", MaxTokens: int64(prompts.MaxTokens),
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(text))},
	}
	if !stream {
		message, err := sdk.Messages.New(ctx, params)
		if err != nil {
			return "", err
		}
		return message.Content[0].Text, nil
	}
	var answer string
	events := sdk.Messages.NewStreaming(ctx, params)
	defer events.Close()
	for events.Next() {
		answer += events.Current().Delta.Text
	}
	return answer, events.Err()
}

func TestAnthropic(t *testing.T) {
	run := func(t *testing.T, server *testserver.Server, sdk anthropic.Client) int {
		return job(t, server, prompts.Calls, func(n int) error { return checkAnswer(askAnthropic(t.Context(), sdk, prompt(n), streamed(n))) })
	}
	virtually(t, "the recipe", func(t *testing.T) {
		server := testserver.NewMessages(models, slowly)
		assertEachAnsweredOnce(t, server, run(t, server, newAnthropic(t, over(server))))
	})
	virtually(t, "its own timeout fails prompts that are only queueing", func(t *testing.T) {
		server := testserver.NewMessages(models, slowly)
		hc, err := over(server).New()
		require.NoError(t, err)
		assert.Positive(t, run(t, server, anthropic.NewClient(option.WithAPIKey(apiKey), option.WithHTTPClient(hc), option.WithMaxRetries(0))))
	})
}
