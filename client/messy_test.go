package client_test

import (
	"flag"
	"testing"

	"github.com/evenpace-go/evenpace/internal/sim"
)

var phases = flag.Int("phases", 1, "at how many phases of its tick Kard's server runs")

func TestMessyServers(t *testing.T) {
	for _, scenario := range sim.Messy() {
		meetsTarget(t, scenario)
	}
}

func TestMessyVariations(t *testing.T) {
	for _, scenario := range sim.MessyVariations() {
		meetsTarget(t, scenario)
	}
}

func TestTorrent(t *testing.T) { meetsTarget(t, sim.Torrent()) }

func TestKardPhases(t *testing.T) {
	for _, scenario := range sim.KardPhases(*phases) {
		meetsTarget(t, scenario)
	}
}
