package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The picture, and the plot inside it, in pixels.
const (
	chartWidth, chartHeight                  = 820, 440
	plotLeft, plotRight, plotTop, plotBottom = 70.0, 630.0, 75.0, 385.0
	labelHeight                              = 16
)

// colors stay apart for colour-blind readers (Okabe and Ito's palette).
var colors = []string{"#0072b2", "#555555", "#d55e00", "#009e73", "#cc79a7", "#e69f00"}

// chart is latency against page depth, both on logarithmic axes.
type chart struct {
	subtitle string
	curves   []*curve
}

type curve struct {
	name            string
	depths, seconds []float64
}

func (c *chart) add(depth int, contenders []*contender, l line) {
	for i, who := range contenders {
		if !l.cells[i].measured() || who.role == pooler { // the pooler's curve would cover the one database's
			continue
		}
		at := slices.IndexFunc(c.curves, func(known *curve) bool { return known.name == who.name })
		if at < 0 {
			at, c.curves = len(c.curves), append(c.curves, &curve{name: who.name})
		}
		own := c.curves[at]
		own.depths, own.seconds = append(own.depths, float64(depth)), append(own.seconds, median(l.cells[i].samples))
	}
}

// axis maps the values from 10^low to 10^high onto pixels.
type axis struct{ low, high, from, to float64 }

func (a axis) pixel(v float64) float64 {
	return a.from + (math.Log10(v)-a.low)/(a.high-a.low)*(a.to-a.from)
}

func (a axis) ticks() (values []float64) {
	for power := a.low; power <= a.high; power++ {
		values = append(values, math.Pow10(int(power)))
	}
	return values
}

func (c *chart) axes() (x, y axis) {
	var depths, times []float64
	for _, own := range c.curves {
		depths, times = append(depths, own.depths...), append(times, own.seconds...)
	}
	x = axis{math.Floor(math.Log10(slices.Min(depths))), math.Log10(slices.Max(depths)), plotLeft, plotRight}
	y = axis{math.Floor(math.Log10(slices.Min(times))), math.Ceil(math.Log10(slices.Max(times))), plotBottom, plotTop}
	x.high, y.high = max(x.high, x.low+1), max(y.high, y.low+1)
	return x, y
}

func (c *chart) save(file string) error {
	if len(c.curves) == 0 {
		return errors.New("--chart needs the plain OFFSET workloads, and none was measured")
	}
	x, y := c.axes()
	var s svg
	s.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" font-family="sans-serif" font-size="13" fill="#222">`, chartWidth, chartHeight)
	s.printf(`<rect width="100%%" height="100%%" fill="white"/>`)
	s.text(plotLeft, 30, `font-size="18" font-weight="bold"`, "Time to read one page, by its depth")
	s.text(plotLeft, 52, `fill="#666"`, c.subtitle)
	s.text((plotLeft+plotRight)/2, plotBottom+42, `text-anchor="middle"`, "OFFSET (both axes are logarithmic)")
	for _, depth := range x.ticks() {
		s.printf(`<path d="M%.1f %.1fV%.1f" stroke="#e5e5e5"/>`, x.pixel(depth), plotTop, plotBottom)
		s.text(x.pixel(depth), plotBottom+20, `text-anchor="middle"`, count(int(depth)))
	}
	for _, time := range y.ticks() {
		label := fmt.Sprintf("%g s", time)
		if time < 1 {
			label = fmt.Sprintf("%.3g ms", time*1000)
		}
		s.printf(`<path d="M%.1f %.1fH%.1f" stroke="#e5e5e5"/>`, plotLeft, y.pixel(time), plotRight)
		s.text(plotLeft-8, y.pixel(time)+4, `text-anchor="end"`, label)
	}
	c.drawCurves(&s, x, y)
	s.printf("</svg>")
	return writeFile(file, s.Bytes())
}

func (c *chart) drawCurves(s *svg, x, y axis) {
	last := func(own *curve) float64 { return own.seconds[len(own.seconds)-1] }
	slowestFirst := slices.SortedFunc(slices.Values(c.curves), func(a, b *curve) int { return cmp.Compare(last(b), last(a)) })
	labelY := 0.0
	for _, own := range slowestFirst {
		color := colors[slices.Index(c.curves, own)%len(colors)]
		var points []string
		for i, depth := range own.depths {
			px, py := x.pixel(depth), y.pixel(own.seconds[i])
			points = append(points, fmt.Sprintf("%.1f,%.1f", px, py))
			s.printf(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, px, py, color)
		}
		s.printf(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2.5"/>`, strings.Join(points, " "), color)
		labelY = max(labelY+labelHeight, y.pixel(last(own))+4)
		s.text(plotRight+10, labelY, `font-weight="bold" fill="`+color+`"`, own.name+", "+seconds.format(last(own)))
	}
}

type svg struct{ bytes.Buffer }

func (s *svg) printf(format string, args ...any) { fmt.Fprintf(&s.Buffer, format+"\n", args...) }

func (s *svg) text(x, y float64, attributes, content string) {
	s.printf(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, html.EscapeString(content))
}
