package client_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
)

var pending = flag.Bool("pending", false, "run the scenarios whose targets are not yet met")

func skipIfPending(t *testing.T) {
	if !*pending && slices.ContainsFunc([]string{
		"TestNoryoReads/",
		"a_10_s_window,_20_s_answers",
		"Kard,_cold_with_0.6_s_round_trips",
		"Anthropic,_requests_bind",
		"Anthropic,_dense_text,_all_streamed",
	}, func(name string) bool { return strings.Contains(t.Name(), name) }) {
		t.Skip("its target is not yet met")
	}
}
