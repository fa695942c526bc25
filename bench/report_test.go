package main

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var threeContenders = []*contender{{name: "Riffle", role: riffle}, {name: "one database", role: oneDatabase}, {name: "a <peer>", role: givenPeer}}

func TestRatiosArePairedByRound(t *testing.T) {
	cells := []cell{{samples: []float64{2, 40, 9}}, {samples: []float64{1, 20, 90}}}
	for u, want := range map[unit]string{rate: "20.0/s (2.00x)", seconds: "20.0 s (0.50x)"} {
		if got := (line{unit: u, cells: cells}).format(1); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWrongAnswerGetsNoFigure(t *testing.T) {
	result := newLine("page", rate, len(threeContenders))
	var entrants []*entrant
	for i, digest := range []uint64{1, 2, 2} {
		result.cells[i].samples = []float64{777}
		entrants = append(entrants, &entrant{contender: threeContenders[i], main: &result.cells[i], answer: answer{20, digest}})
	}
	compareAnswers(entrants)

	var out strings.Builder
	r := &report{out: &out}
	r.begin(threeContenders)
	r.add([]line{result})
	if r.end() == nil {
		t.Error("the run succeeded although Riffle's answer was wrong")
	}
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.Contains(got, "| page | failed | 777/s | 777/s |") {
		t.Errorf("got %s", got)
	}
}

func TestChartHasACurveForEachMeasuredContender(t *testing.T) {
	var c chart
	for _, depth := range depths(4_000_000) {
		slow := cell{samples: []float64{float64(depth) / 1e6}}
		c.add(depth, threeContenders, line{cells: []cell{{samples: []float64{0.01}}, {err: errors.New("down")}, slow}})
	}
	file := filepath.Join(t.TempDir(), "depth.svg")
	if err := c.save(file); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var picture struct {
		Curves []struct{} `xml:"polyline"`
		Labels []string   `xml:"text"`
	}
	if err := xml.Unmarshal(content, &picture); err != nil {
		t.Fatal(err)
	}
	if len(picture.Curves) != 2 || !slices.Contains(picture.Labels, "a <peer>, 2.00 s") {
		t.Errorf("got %d curves and the labels %q", len(picture.Curves), picture.Labels)
	}
}

func TestBadFlagsNameTheFix(t *testing.T) {
	for flags, want := range map[string]string{
		"--engine=oracle":   "postgres or mysql",
		"--order=sorted":    "random or time",
		"--rows=5":          "--rows must be from",
		"--shards=0":        "--shards must be from",
		"--rounds=0":        "above 0",
		"--only=(":          "--only",
		"--only=nothing":    "--list",
		"--peer=nameless":   "name=postgres://",
		"--riffle=./absent": "make build",
	} {
		cmd := newCommand()
		cmd.SetArgs([]string{flags})
		cmd.SilenceErrors = true
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
