package main

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheClientKeepsUpWithNoRefusals(t *testing.T) {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) { require.NoError(t, run(t.Context(), &out)) })
	t.Log("\n" + out.String())

	row := func(name string) (succeeded, unknown, refused int) {
		_, figures, _ := strings.Cut(out.String(), name)
		_, err := fmt.Sscan(figures, &succeeded, new(int), &unknown, &refused)
		require.NoError(t, err)
		return succeeded, unknown, refused
	}
	bare, _, bareRefused := row("net/http")
	succeeded, unknown, refused := row("evenpace")
	assert.Greater(t, bareRefused, 1000)
	assert.Zero(t, refused+unknown)
	assert.Greater(t, float64(succeeded), 0.95*float64(bare))
}
