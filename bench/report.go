package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const nameWidth, cellWidth = 52, 24

// unit is what a figure counts.
type unit uint8

const (
	rate unit = iota // operations a second
	seconds
	size // bytes
)

func (u unit) format(figure float64) string {
	switch {
	case u == size:
		return humanize.IBytes(uint64(figure))
	case u == rate:
		return significant(figure) + "/s"
	case figure < 1:
		return significant(figure*1000) + " ms"
	}
	return significant(figure) + " s"
}

func significant(figure float64) string {
	switch {
	case figure >= 100:
		return count(int(figure + 0.5))
	case figure >= 10:
		return fmt.Sprintf("%.1f", figure)
	}
	return fmt.Sprintf("%.2f", figure)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// cell is one contender's figures, one for each round. It has none if it did not take part.
type cell struct {
	samples      []float64
	err          error
	fewerClients int // how many it had, if not all
	spent        spending
}

func (c cell) measured() bool { return c.err == nil && len(c.samples) > 0 }

// line is one measure of all contenders, Riffle first.
type line struct {
	name    string
	clients int // of a throughput workload
	unit    unit
	cells   []cell
}

func newLine(name string, u unit, contenders int) line {
	return line{name: name, unit: u, cells: make([]cell, contenders)}
}

func (l line) title() string {
	if l.clients == 0 {
		return l.name
	}
	return l.name + ", " + english.Plural(l.clients, "client", "")
}

// speedup returns how many times as fast as another Riffle was: the median over the rounds.
func (l line) speedup(other cell) float64 {
	var ratios []float64
	for round, own := range l.cells[0].samples {
		ratio := own / other.samples[min(round, len(other.samples)-1)] // one figure may stand for all rounds
		if l.unit != rate {
			ratio = 1 / ratio
		}
		ratios = append(ratios, ratio)
	}
	return median(ratios)
}

func (l line) format(i int) string {
	c := l.cells[i]
	switch {
	case c.err != nil:
		return "failed"
	case !c.measured():
		return ""
	}
	text := l.unit.format(median(c.samples))
	if c.fewerClients > 0 {
		text += fmt.Sprint(" @", c.fewerClients)
	}
	if i == 0 || !l.cells[0].measured() {
		return text
	}
	return fmt.Sprintf("%s (%sx)", text, significant(l.speedup(c)))
}

// report prints a Markdown table, a line at a time.
type report struct {
	out        io.Writer
	err        error // the first failure to print
	contenders []*contender
	goals      []goal
	lines      []line
	failures   []string
	invalid    bool // Riffle failed somewhere
}

func (r *report) printf(format string, args ...any) {
	if r.err == nil {
		_, r.err = fmt.Fprintf(r.out, format, args...)
	}
}

func (r *report) row(name string, cell func(i int) string) {
	r.printf("| %-*s |", nameWidth, name)
	for i := range r.contenders {
		r.printf(" %*s |", cellWidth, cell(i))
	}
	r.printf("\n")
}

func (r *report) begin(contenders []*contender) {
	r.contenders = contenders
	r.printf("In parentheses: Riffle's speed as a multiple of that contender's. After @: its clients, if it could not serve all in time.\n\n")
	r.heading()
}

func (r *report) heading() {
	r.row("workload", func(i int) string { return r.contenders[i].name })
	r.row(strings.Repeat("-", nameWidth), func(int) string { return strings.Repeat("-", cellWidth-1) + ":" })
}

func (r *report) add(lines []line) {
	for _, l := range lines {
		r.row(l.title(), l.format)
		r.lines = append(r.lines, l)
		r.invalid = r.invalid || l.cells[0].err != nil
		for i, c := range l.cells {
			if c.err != nil {
				r.failures = append(r.failures, fmt.Sprintf("- %s, at %s: %v\n", r.contenders[i].name, l.title(), c.err))
			}
		}
	}
}

func (r *report) end() error {
	if len(r.failures) > 0 {
		r.printf("\nFailures:\n\n%s", strings.Join(r.failures, ""))
	}
	r.printStandings()
	if r.invalid {
		return errors.New("riffle failed a workload")
	}
	return r.err
}
