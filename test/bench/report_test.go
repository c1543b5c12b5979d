package main

import (
	"strings"
	"testing"
)

// The ranks are those of the sign test's tables.
func TestMedianInterval(t *testing.T) {
	for rounds, rank := range map[int]int{1: 0, 5: 0, 6: 1, 9: 2, 15: 4, 21: 6, 31: 10, 100: 40} {
		figures := make([]float64, rounds)
		for i := range figures {
			figures[i] = float64(rounds - i)
		}
		low, high, found := medianInterval(figures)
		if found != (rank > 0) || found && (low != float64(rank) || high != float64(rounds+1-rank)) {
			t.Errorf("of %d rounds: got %g to %g (%t), want rank %d from each end", rounds, low, high, found, rank)
		}
	}
}

// The medians of the two workers alone would give 0.5.
func TestRatiosAreTakenWithinEachRound(t *testing.T) {
	turns := func(name string, seconds ...float64) (r result) {
		r.name = name
		for _, cpu := range seconds {
			r.samples = append(r.samples, sample{records: 100, cpu: cpu})
		}
		return r
	}
	var report strings.Builder
	r := &rig{report: &report}
	r.printRace([]result{turns("a", 1, 4, 5), turns("b", 0.8, 2, 4)}, []comparison{{"a to b", "a", "b", 0.85}, {"a to c", "a", "c", 0}})
	if want := "| a to b | 0.80 | too few rounds | 0.50–0.80 | at least 0.85: **missed** |\n"; !strings.HasSuffix(report.String(), want) {
		t.Errorf("got\n%s\nwant it to end with\n%s", &report, want)
	}
}
