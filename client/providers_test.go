package client_test

import (
	"testing"

	"github.com/evenpace-go/evenpace/internal/sim"
)

func TestProviders(t *testing.T) { meetTargets(t, sim.Providers()) }

func TestTokenJobs(t *testing.T) { meetTargets(t, sim.TokenJobs()) }

func TestProviderVariations(t *testing.T) { meetTargets(t, sim.ProviderVariations()) }

func TestReportedSituations(t *testing.T) { meetTargets(t, sim.Reports()) }
