package main

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func TestEveryClientFinishesASimulation(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run([]string{"-only", "clean", "-match", "IETF", "-seeds", "1"}, &out))
	assert.Regexp(t, `\| IETF, 100 in 10 s \|[^|]+\|[^|]+\| yes (\| \**1\.\d{3}\**, [^|]+){6}\|\n`, out.String())
	assert.Contains(t, out.String(), "Targets met: 1 of 1.")
}

func TestThePeersAreToldEveryLimit(t *testing.T) {
	for name, suite := range suites {
		for _, scenario := range suite.scenarios() {
			assert.True(t, scenario.Tokens != nil || scenario.ToldEach != nil || tell(scenario.Told).count > 0, "%s: %s", name, scenario.Name)
		}
	}
}

// A client that is told a library's limit is as fast as the ideal, or that ideal is not the library's.
func TestEachLibraryAdmitsWhatItsModelDoes(t *testing.T) {
	told := slices.IndexFunc(contenders, func(c contender) bool { return c.name == "retryablehttp + rate (told)" })
	seen := map[string]bool{}
	for index, scenario := range libraryScenarios() {
		if library, _, _ := strings.Cut(scenario.Name, ","); !seen[library] {
			seen[library] = true
			result, err := simulation{Suite: librarySuite, Scenario: index, Contender: told}.run()
			require.NoError(t, err)
			// An even rate loses a round trip to each window that opens with its first request.
			assert.InDelta(t, 1.03, result.Ratio(), 0.04, scenario.Name)
			assert.Zero(t, result.Lost+result.Repeated, scenario.Name)
		}
	}
	assert.Len(t, seen, 5)
}

func TestThePeersSeeEveryRefusalAsA429(t *testing.T) {
	for _, style := range []testserver.Style{testserver.Google, testserver.AWS, testserver.Okta} {
		server := testserver.New(testserver.Rules{Limit: testserver.Window{Limit: 1, Length: time.Hour}, Style: style}, testserver.Options{})
		hc := &http.Client{Transport: translate(testserver.Direct{Handler: server})}
		for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
			resp, err := hc.Get(sim.OtherURL)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			assert.Equal(t, want, resp.StatusCode, style)
		}
	}
}

func TestAPeerIsMarkedWhereItDoesBetter(t *testing.T) {
	ours := score{Ratio: 1.02, Refused: 0.01}
	for cell, peer := range map[string]struct {
		score
		beats bool
	}{
		"**1.000**, 1.00%":          {score{Ratio: 1, Refused: 0.01}, true},
		"1.020, **0**":              {score{Ratio: 1.0201}, true},
		"**1.000**, 1,500%":         {score{Ratio: 1, Refused: 15}, false},
		"1.020, 1.00%":              {ours, false},
		"0.500, 0, 1,200 abandoned": {score{Ratio: 0.5, Abandoned: 1200}, false},
		"cut off":                   {score{Ratio: 0.5, Abandoned: 1200, CutOff: true}, false},
	} {
		assert.Equal(t, cell, peer.cell(ours))
		assert.Equal(t, peer.beats, peer.score.beats(ours), cell)
	}
}

func TestAuditExcusesOneRepeatOfARowInDoubt(t *testing.T) {
	job := sim.Job{Calls: 4, URL: sim.OtherURL}
	var ledger []testserver.Write
	for _, row := range []int{0, 1, 1, 2, 2, 2} {
		body, err := io.ReadAll(job.Request(row).Body)
		require.NoError(t, err)
		ledger = append(ledger, testserver.Write{Body: string(body)})
	}
	lost, repeated, excused := audit(job, ledger, map[int]bool{0: true, 2: true})
	assert.Equal(t, [3]int{1, 3, 1}, [3]int{lost, repeated, excused})
}
