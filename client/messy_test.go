package client_test

import (
	"flag"
	"testing"

	"github.com/evenpace-go/evenpace/internal/sim"
)

var phases = flag.Int("phases", 1, "at how many phases of its tick Kard's server runs")

func TestMessyServers(t *testing.T) { meetTargets(t, sim.Messy()) }

func TestMessyVariations(t *testing.T) { meetTargets(t, sim.MessyVariations()) }

func TestTorrent(t *testing.T) { meetsTarget(t, sim.Torrent()) }

func TestKardPhases(t *testing.T) { meetTargets(t, sim.KardPhases(*phases)) }
