package testbed

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Case is a titled list of statements from a case file. integration/README.md describes the format.
type Case struct {
	Title string
	Steps []Step
}

// Step is one statement of a Case.
type Step struct {
	Expectation
	SQL     string
	Refused bool   // Riffle must answer 0A000; the oracle is not asked
	Where   string // file:line
}

var (
	dialectPattern = regexp.MustCompile(`^(# )?(postgres|mysql|mariadb|mysql8): `)
	notePattern    = regexp.MustCompile(` -- (error|refusable|refused|ordered)$`)
	bracketPattern = regexp.MustCompile(`\([^()]*\)`)
)

// ReadCases reads the cases of a file that apply to this Bed's servers.
func (b *Bed) ReadCases(t testing.TB, path string) (cases []Case) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wanted := false
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		applies := true
		if match := dialectPattern.FindStringSubmatch(line); match != nil {
			applies = match[2] == string(b.Engine) || match[2] == b.Dialect
			line = match[1] + line[len(match[0]):]
		}
		title, isTitle := strings.CutPrefix(line, "# ")
		switch {
		case isTitle:
			if wanted = applies; wanted {
				cases = append(cases, Case{Title: title})
			}
		case wanted && applies && line != "":
			last := &cases[len(cases)-1]
			last.Steps = append(last.Steps, parseStep(line, fmt.Sprintf("%s:%d", path, i+1)))
		}
	}
	return slices.DeleteFunc(cases, func(c Case) bool { return len(c.Steps) == 0 })
}

func parseStep(line, where string) Step {
	step := Step{SQL: line, Where: where}
	note := ""
	if match := notePattern.FindStringSubmatch(line); match != nil {
		step.SQL, note = strings.TrimSuffix(line, match[0]), match[1]
	}
	outermost := step.SQL
	for bracketPattern.MatchString(outermost) {
		outermost = bracketPattern.ReplaceAllString(outermost, "")
	}
	step.Unordered = note != "ordered" && !strings.Contains(strings.ToUpper(outermost), "ORDER BY")
	step.Fails, step.Refusable, step.Refused = note == "error", note == "refusable", note == "refused"
	return step
}

// Step runs one statement of a case.
func (p Pair) Step(step Step, mode Mode) error {
	if !step.Refused {
		if err := p.Compare(step.SQL, mode, step.Expectation); err != nil {
			return fmt.Errorf("%s: %w", step.Where, err)
		}
	} else if !env.control {
		if r := p.Riffle.Run(step.SQL, mode); r.State != "0A000" {
			return fmt.Errorf("%s: %s\n  %s: got %s, want a refusal", step.Where, Inline(step.SQL), mode, r.outcome())
		}
	}
	return nil
}
