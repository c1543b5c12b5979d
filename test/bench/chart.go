package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"os"
	"slices"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartText string

var chartTemplate = template.Must(template.New("chart").Parse(chartText))

// In pixels.
const (
	chartTop     = 108
	chartRow     = 32
	chartFoot    = 34
	longestBar   = 330
	longestShort = 130 // the bars of the second panel
)

type chartBar struct {
	Length, Low, High float64
	Label             string
}

type chartLine struct {
	Title      string
	Y          int
	Ours       bool
	Speed, RAM chartBar
}

type chart struct {
	Workload, Hardware string
	Runs, Height       int
	Lines              []chartLine
}

// drawChart draws each contender's records per CPU-second and peak memory, on linear scales from zero.
func drawChart(path, workload string, results []result) error {
	machine, err := hardware()
	if err != nil {
		return err
	}
	results = slices.SortedFunc(slices.Values(results), func(a, b result) int {
		return cmp.Compare(b.samples.median(sample.perCPUSecond), a.samples.median(sample.perCPUSecond))
	})
	speeds, memories := bars(results, sample.perCPUSecond, longestBar), bars(lastTurnOf(results), sample.peakMiB, longestShort)
	c := chart{Workload: workload, Hardware: machine, Runs: len(results[0].samples), Height: chartTop + chartRow*len(results) + chartFoot}
	for i, result := range results {
		ours := slices.Contains([]string{"colid", "bare", "telemetry"}, result.name)
		c.Lines = append(c.Lines, chartLine{result.title, chartTop + chartRow*i, ours, speeds[i], memories[i]})
	}
	var svg bytes.Buffer
	if err := chartTemplate.Execute(&svg, c); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}

// lastTurnOf keeps the sample whose peak is that of the whole race.
func lastTurnOf(results []result) []result {
	results = slices.Clone(results)
	for i, r := range results {
		results[i].samples = r.samples[len(r.samples)-1:]
	}
	return results
}

func bars(results []result, figure func(sample) float64, longest float64) []chartBar {
	var most float64
	for _, result := range results {
		most = max(most, slices.Max(result.samples.figures(figure)))
	}
	bars, scale := make([]chartBar, len(results)), longest/most
	for i, result := range results {
		figures, median := result.samples.figures(figure), result.samples.median(figure)
		bars[i] = chartBar{median * scale, slices.Min(figures) * scale, slices.Max(figures) * scale, number(median)}
	}
	return bars
}
