package environ

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReferencesAreFilledOnce(t *testing.T) {
	t.Setenv("API_TOKEN", "s3cret\r\n")
	t.Setenv("NESTED", "${API_TOKEN}")
	for text, want := range map[string]string{
		"Bearer ${API_TOKEN}":       "Bearer s3cret",
		"${API_TOKEN}:${API_TOKEN}": "s3cret:s3cret",
		"${NESTED}":                 "${API_TOKEN}",
		"costs $5":                  "costs $5",
	} {
		got, err := Expand(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got)
	}
}

func TestAMistakeNamesTheVariableAndNoValue(t *testing.T) {
	t.Setenv("API_TOKEN", "s3cret")
	t.Setenv("BLANK", " \n")
	_, err := Expand("${BLANK} ${API_TOKEN}")
	require.EqualError(t, err, "the environment variable BLANK is not set")
	_, err = Expand("Bearer $API_TOKEN")
	require.EqualError(t, err, "write ${API_TOKEN}, with braces")
}

func TestOnlyTheValueIsEscaped(t *testing.T) {
	t.Setenv("API_KEY", "a&b")
	got, err := Escaped("x=1&key=${API_KEY}", url.QueryEscape)
	require.NoError(t, err)
	require.Equal(t, "x=1&key=a%26b", got)
}

func TestValuesCanBeHiddenAgain(t *testing.T) {
	t.Setenv("API_KEY", "s3cret")
	t.Setenv("API_VERSION", "2024")
	const source = "/${API_VERSION}/${API_KEY}/{{id}}"
	require.Equal(t, "/${API_VERSION}/${API_KEY}/7", Unexpand("/2024/s3cret/7", source))
	require.Equal(t, []string{"s3cret"}, Secrets(source))
}
