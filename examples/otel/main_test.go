package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEventsLandOnOtelhttpSpans(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))

	assert.Equal(t, 2, strings.Count(out.String(), "span POST"))
	assert.Equal(t, 2, strings.Count(out.String(), "evenpace.outcome=answered"))
	assert.Contains(t, out.String(), "metric evenpace.attempts")
	assert.Contains(t, out.String(), "metric http.client.request.duration")
}
