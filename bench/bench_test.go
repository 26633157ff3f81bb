package main

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func TestEachSectionInVirtualTime(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run([]string{"-only", "peers,targets,overload", "-match", "GitHub style|Noryo, 3 times"}, &out))
	assert.Regexp(t, `\| GitHub style, 300 a minute (\| \**1\.\d{3}\**, [^|a]+){4}\|\n`, out.String())
	assert.Contains(t, out.String(), "| Kard, Noryo and clean limits | 1 | 1 | 1.0")
	assert.Contains(t, out.String(), "Targets met: 3 of 3.")
}

func TestThePeersAreToldEveryLimit(t *testing.T) {
	for _, name := range append(compared, chartJob) {
		scenario, err := scenarioNamed(name)
		require.NoError(t, err)
		assert.NotNil(t, scenario.Told, name)
	}
}

// A client that is told a library's limit is as fast as the ideal, or that ideal is not the library's.
func TestEachLibraryAdmitsWhatItsModelDoes(t *testing.T) {
	told := slices.IndexFunc(contenders, func(c contender) bool { return c.name == "x/time/rate, told" })
	seen := map[string]bool{}
	for _, scenario := range libraryScenarios() {
		if library, _, _ := strings.Cut(scenario.Name, ","); !seen[library] {
			seen[library] = true
			result, err := simulation{Job: scenario.Name, Contender: told}.run()
			require.NoError(t, err)
			// An even rate loses a round trip to each window that opens with its first request.
			assert.InDelta(t, 1.03, result.Ratio(), 0.04, scenario.Name)
			assert.Zero(t, result.Lost+result.Repeated, scenario.Name)
		}
	}
	assert.Len(t, seen, 5)
}

func TestAPeerIsMarkedWhereItDoesBetter(t *testing.T) {
	ours := score{Ratio: 1.02, Refused: 0.01}
	for cell, peer := range map[string]score{
		"**1.000**, 1.00%":          {Ratio: 1, Refused: 0.01},
		"1.020, **0**":              {Ratio: 1.0201},
		"**1.000**, 1,500%":         {Ratio: 1, Refused: 15},
		"1.020, 1.00%":              ours,
		"0.500, 0, 1,200 abandoned": {Ratio: 0.5, Abandoned: 1200},
		"cut off":                   {Ratio: 0.5, Abandoned: 1200, CutOff: true},
	} {
		assert.Equal(t, cell, peer.cell(ours))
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
