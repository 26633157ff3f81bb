package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompare(t *testing.T) {
	var out strings.Builder
	require.NoError(t, compare(t.Context(), &out, jobs(50, 72)))

	assert.Regexp(t, `Kard/evenpace +\d+%`, out.String())
	assert.Regexp(t, `calls +sent +refused +retried +applied +lost +time`, out.String())
	assert.Regexp(t, `Kard +evenpace +50 +50 +0 +0 +50 +0 `, out.String())
	assert.Regexp(t, `Noryo +evenpace +72 +\d+ +\d+ +\d+ +72 +0 `, out.String())
	assert.Regexp(t, `Noryo +go-retryablehttp +72 `, out.String())
}
