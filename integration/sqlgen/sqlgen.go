// Package sqlgen draws random schemas, and random statements over them or over the test bed's tables.
//
// Every statement has one right answer: an order that a LIMIT or a window depends on is total, nothing sums
// floats, and no value is shown that stands for several spellings.
package sqlgen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"riffle/integration/testbed"
)

// Generator draws the statements of one seed.
type Generator struct {
	*rand.Rand
	shapes *rand.PCG
	// values is apart from Rand, so that a statement can be drawn again with other values.
	values *rand.Rand

	engine  testbed.Engine
	dialect string // as in testbed.Bed; empty keeps to what all servers of the engine take
	tables  []*table
	views   []relation
	large   *table // nil in most schemas
	slots   []int  // those that hold rows, each as often as it is likely
	aliases int
	ctes    []relation // in scope
}

// Query is a statement with testbed's marks.
type Query struct {
	SQL       string
	Unordered bool
	Control   bool // it is BEGIN, COMMIT or their like
}

// Reads reports whether it is a query.
func (q Query) Reads() bool {
	return strings.HasPrefix(strings.TrimLeft(q.SQL, "("), "SELECT") || strings.HasPrefix(q.SQL, "WITH")
}

var (
	writesUnlisted = regexp.MustCompile(`^(INSERT INTO|UPDATE|DELETE FROM) t5\b`)
	mayBeSharded   = regexp.MustCompile(`\b(t[0-3]|large|view\d)\b`)
)

// IsPassedOn reports whether it is a write of a random schema that the first shard gets as it is written.
func (q Query) IsPassedOn() bool {
	return writesUnlisted.MatchString(q.SQL) && !mayBeSharded.MatchString(q.SQL)
}

func seeded(engine testbed.Engine, seed uint64) *Generator {
	shapes := rand.NewPCG(seed, 0x5eed)
	return &Generator{Rand: rand.New(shapes), shapes: shapes, values: rand.New(rand.NewPCG(seed, 1)), engine: engine}
}

func (g *Generator) postgres() bool { return g.engine == testbed.Postgres }
func (g *Generator) mariaDB() bool  { return g.dialect == "mariadb" }
func (g *Generator) mysql8() bool   { return g.dialect == "mysql8" }

// alike draws one statement several times, with other values. All but the first meet a cached plan.
func (g *Generator) alike(times int, draw func() Query) (queries []Query) {
	start := *g.shapes
	for range times {
		*g.shapes, g.aliases = start, 0
		queries = append(queries, draw())
	}
	return queries
}

func (g *Generator) alias() string {
	g.aliases++
	return fmt.Sprint("a", g.aliases)
}

func pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func pickValue[T any](g *Generator, choices ...T) T { return choices[g.values.IntN(len(choices))] }

func (g *Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *Generator) maybe(n int, text string) string {
	if g.oneIn(n) {
		return text
	}
	return ""
}

// some draws from one to most different items.
func some[T any](g *Generator, items []T, most int) (drawn []T) {
	for _, i := range g.Perm(len(items))[:1+g.IntN(min(most, len(items)))] {
		drawn = append(drawn, items[i])
	}
	return drawn
}

func those[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func each[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func list(items []string) string { return strings.Join(items, ", ") }
