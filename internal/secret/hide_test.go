package secret

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACredentialIsMaskedHoweverItIsEscaped(t *testing.T) {
	const credential = `=a/b+c é&"%41=`
	for _, echo := range []string{
		credential,
		`\u003da\/b\u002Bc \u00e9\u0026\"%41\u003D`,
		`\\u003da\\/b+c é&\\\"%41\\u003d`,
		`%3Da%2fb%2Bc+%C3%A9%26%22%2541%3d`,
		`&#61;a&#x2F;b&#43;c &eacute;&amp;&quot;%41&equals;`,
	} {
		assert.Equal(t, "<***>", string(Hide([]byte("<"+echo+">"), credential)), echo)
	}
	for _, other := range []string{`=a/b+c é&"%41`, `\u003ea/b+c é&"%41=`, `\`, `%`, `&`, `\u00`} {
		assert.Equal(t, other, string(Hide([]byte(other), credential)))
	}
}

func TestMaskingDoesNotDependOnHowABodyArrives(t *testing.T) {
	const short, long, escaped = "key-1234-k", "key-1234-key/5678", `key-1234-key\u002f5678`
	whole := strings.NewReplacer(long, "***", escaped, "***", short, "***")
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var body string
		for range random.IntN(60) {
			body += []string{short, long, escaped, "key-12", "k", " "}[random.IntN(6)]
		}
		var pieces []io.Reader
		for rest := body; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 40))
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		masked, err := io.ReadAll(HideIn(io.MultiReader(pieces...), short, long))
		require.NoError(t, err)
		require.Equal(t, whole.Replace(body), string(masked), body)
	}
}

func TestAStreamThatFailsGivesWhatItHadAndItsError(t *testing.T) {
	source := io.MultiReader(strings.NewReader("one hunter2-key two"), iotest.ErrReader(io.ErrUnexpectedEOF))
	masked, err := io.ReadAll(HideIn(source, "hunter2-key"))
	assert.Equal(t, "one *** two", string(masked))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
