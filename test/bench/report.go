package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// samples are the runs of one measurement.
type samples []sample

// rounds takes each measurement in turn, -runs times over.
func (r *rig) rounds(measurements ...func() (sample, error)) ([]samples, error) {
	all := make([]samples, len(measurements))
	for range r.runs {
		for i, measure := range measurements {
			used, err := measure()
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], used)
		}
	}
	return all, nil
}

func (s samples) figures(figure func(sample) float64) []float64 {
	figures := make([]float64, len(s))
	for i, one := range s {
		figures[i] = figure(one)
	}
	return figures
}

func (s samples) median(figure func(sample) float64) float64 { return quantile(s.figures(figure), 0.5) }

// spread gives the median and, of several runs, the range.
func (s samples) spread(figure func(sample) float64) string {
	median, figures := number(s.median(figure)), s.figures(figure)
	if len(s) == 1 {
		return median
	}
	return fmt.Sprintf("%s (%s–%s)", median, number(slices.Min(figures)), number(slices.Max(figures)))
}

// quantile is by nearest rank, so it is always one of the figures.
func quantile(figures []float64, q float64) float64 {
	return slices.Sorted(slices.Values(figures))[int(math.Ceil(q*float64(len(figures))))-1]
}

// medianInterval returns the two figures between which the true median lies with at least 95% confidence. Each figure
// falls below that median as a coin falls, so nothing is assumed about the noise but that rounds are independent.
func medianInterval(figures []float64) (low, high float64, found bool) {
	sorted, n := slices.Sorted(slices.Values(figures)), len(figures)
	exactly := math.Pow(0.5, float64(n)) // the chance that so many figures fall below, and then that at most so many do
	for below, atMost := 0, exactly; atMost <= 0.025; below++ {
		low, high, found = sorted[below], sorted[n-1-below], true
		exactly *= float64(n-below) / float64(below+1)
		atMost += exactly
	}
	return low, high, found
}

var english = message.NewPrinter(language.English)

func count(n int) string { return english.Sprintf("%d", n) }

// number keeps three significant digits, which is all that these measurements bear.
func number(x float64) string {
	if x <= 0 || math.IsInf(x, 0) || math.IsNaN(x) {
		return fmt.Sprint(x)
	}
	decimals := 2 - int(math.Floor(math.Log10(x)))
	scale := math.Pow10(decimals)
	return english.Sprintf(fmt.Sprintf("%%.%df", min(max(decimals, 0), 2)), math.Round(x*scale)/scale)
}

func target(met bool, format string, arguments ...any) string {
	if met {
		return fmt.Sprintf(format, arguments...) + ": met"
	}
	return fmt.Sprintf(format, arguments...) + ": **missed**"
}

func (r *rig) heading(title, text string) { fmt.Fprintf(r.report, "\n### %s\n\n%s\n", title, text) }

// table prints Markdown, with the first row as its head, unless there is no other.
func (r *rig) table(rows [][]string) {
	if len(rows) < 2 {
		return
	}
	fmt.Fprintln(r.report)
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(r.report, "| %s |\n", strings.Join(row, " | "))
	}
}

func hardware() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores (%s), %.0f GiB, %s/%s, %s", runtime.NumCPU(), cpus[0].ModelName,
		float64(*memory.MemTotalBytes)/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version()), nil
}
