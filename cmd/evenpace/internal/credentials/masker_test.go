package credentials

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMaskingDoesNotDependOnHowABodyArrives(t *testing.T) {
	const short, long = "key-1234-k", "key-1234-key/5678"
	whole := strings.NewReplacer(long, "***", `key-1234-key\/5678`, "***", short, "***")
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		var body string
		for range random.IntN(6) {
			body += []string{short, long, `key-1234-key\/5678`, "key-12", "k", " "}[random.IntN(6)]
		}
		var pieces []io.Reader
		for rest := body; rest != ""; {
			n := 1 + random.IntN(len(rest))
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		masked, err := io.ReadAll(newMasker(io.NopCloser(io.MultiReader(pieces...)), []string{short, long}))
		require.NoError(t, err)
		require.Equal(t, whole.Replace(body), string(masked), body)
	}
}

func TestAMaskerReadsNoFurtherThanItMustAndPassesOnAnError(t *testing.T) {
	source := io.MultiReader(strings.NewReader("one hunter2-key two"), iotest.ErrReader(io.ErrUnexpectedEOF))
	body := newMasker(io.NopCloser(source), []string{"hunter2-key"})
	into := make([]byte, 100)
	n, err := body.Read(into)
	require.NoError(t, err)
	assert.Equal(t, "one *** two", string(into[:n]))
	_, err = body.Read(into)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
