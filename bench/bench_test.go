package main

import (
	"io"
	"os"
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

func TestEveryClientFinishesASimulation(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run([]string{"-only", "virtual", "-match", "IETF", "-seeds", "1"}, &out))
	assert.Regexp(t, `\| IETF, 100 in 10 s \|[^|]+\|[^|]+\| yes (\| \**1\.\d{3}\**, [^|]+){6}\|\n`, out.String())
	assert.Contains(t, out.String(), "Targets met: 1 of 1.")
}

func TestThePeersAreToldEveryLimit(t *testing.T) {
	for _, scenario := range sim.Targets() {
		_, err := limitOf(scenario)
		assert.NoError(t, err)
	}
}

func TestAPeerIsMarkedWhereItDoesBetter(t *testing.T) {
	ours := score{Ratio: 1.02, Refused: 0.01}
	for cell, peer := range map[string]struct {
		score
		beats bool
	}{
		"**1.000**, 1.00%":          {score{1, 0.01, 0}, true},
		"1.020, **0**":              {score{1.0201, 0, 0}, true},
		"**1.000**, 1,500%":         {score{1, 15, 0}, false},
		"1.020, 1.00%":              {ours, false},
		"0.500, 0, 1,200 abandoned": {score{0.5, 0, 1200}, false},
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
