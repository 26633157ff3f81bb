package job

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPackBodyGivesTheWrapper(t *testing.T) {
	pack, err := PackOptions{Rows: 10, Body: ` {"records":{{rows}},"upsert":true} `}.pack("")
	require.NoError(t, err)
	require.Equal(t, `{"records":`, pack.Prefix)
	require.Equal(t, `,"upsert":true}`, pack.Suffix)
}

func TestPackFlagsThatCannotBeMeant(t *testing.T) {
	for options, want := range map[PackOptions]string{
		{Bytes: 100}:                            "need --pack",
		{Rows: 10}:                              "needs --profile kard",
		{Rows: 10, Body: `{"records":[]}`}:      "once",
		{Rows: 10, Body: `[{{rows}},{{ref}}]`}:  "no other field",
		{Rows: 10, Body: `{"r":[ {{rows}} ] }`}: "drop the [ ]",
	} {
		_, err := options.pack("")
		require.ErrorContains(t, err, want, "%+v", options)
	}
}
