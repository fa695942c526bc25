package sqlgen

import (
	"slices"
	"strings"
)

// kind says which operators and aggregates take a value.
type kind uint8

const (
	id kind = iota
	integer
	decimal
	text
	moment
	enum
	// folded text has values that are equal and yet spelled differently. It can be sorted,
	// filtered and counted, but which spelling a group, DISTINCT or min would show is not determined.
	folded
)

type column struct {
	sql      string
	kind     kind
	literals []string // values to compare it with
}

// source is a FROM clause.
type source struct {
	from    string
	columns []column
	unique  []string // together they identify a row
	// keys are the columns that route, each with the kind of mark that names its values.
	keys []key
}

type key struct{ sql, mark string }

func (s source) isJoin() bool { return strings.Contains(s.from, "JOIN") }

func (s source) join(how string, other source, on string) source {
	return source{
		from:    s.from + " " + how + " " + other.from + " ON " + on,
		columns: slices.Concat(s.columns, other.columns),
		unique:  slices.Concat(s.unique, other.unique),
		keys:    slices.Concat(s.keys, other.keys),
	}
}

func (s source) ofKind(kinds ...kind) []column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool { return !slices.Contains(kinds, c.kind) })
}

func (s source) groupable() []column { return s.ofKind(id, integer, decimal, text, moment, enum) }

var (
	moments     = []string{"'2025-01-09'", "'2025-01-21 06:00:00'", "'2025-02-10 12:00:00.000001'"}
	customerIDs = []string{"customer 1", "customer 6", "customer 43"}
)

func parcels(as string) source {
	return source{
		from: "parcels " + as,
		columns: []column{
			{as + ".id", id, []string{"parcel 2", "parcel 5"}},
			{as + ".customer_id", id, customerIDs},
			{as + ".recipient_id", id, customerIDs},
			{as + ".state", text, []string{"'held'", "'moving'", "'signed'"}},
			{as + ".weight", integer, []string{"0", "7", "12", "20"}},
			{as + ".price", decimal, []string{"10", "55", "100"}},
			{as + ".label", folded, []string{"''", "'books'", "'coop'", "'GLASS'"}},
			{as + ".sent_at", moment, moments},
			{as + ".delivered_at", moment, moments},
		},
		unique: []string{as + ".id"},
		keys:   []key{{as + ".customer_id", "customer"}, {as + ".id", "parcel"}},
	}
}

func customers(as string) source {
	return source{
		from: "customers " + as,
		columns: []column{
			{as + ".id", id, customerIDs},
			{as + ".name", folded, []string{"'bo'", "'Emil'", "'O''Neil'"}},
			{as + ".region", text, []string{"'N'", "'S'", "'XX'"}},
			{as + ".plan", enum, []string{"'basic'", "'plus'"}},
			{as + ".joined", moment, []string{"'2024-03-15'", "'2024-08-01'"}},
			{as + ".credit", decimal, []string{"0", "20", "40"}},
		},
		unique: []string{as + ".id"},
		keys:   []key{{as + ".id", "customer"}},
	}
}

var (
	regions = source{
		from:    "regions r",
		columns: []column{{"r.title", text, []string{"'region x'"}}, {"r.zone", integer, []string{"0", "1"}}},
		unique:  []string{"r.code"},
	}
	tariffs = source{
		from:    "tariffs t",
		columns: []column{{"t.weight", integer, []string{"6", "14"}}, {"t.fee", decimal, []string{"4", "5"}}},
		unique:  []string{"t.weight"},
	}
	scans = source{
		from: "scans s",
		columns: []column{
			{"s.depot", text, []string{"'depot3'", "'depot12'"}},
			{"s.seq", integer, []string{"1", "3"}},
			{"s.delay", integer, []string{"2", "8"}},
		},
		unique: []string{"s.depot", "s.seq"},
	}
	ledger = source{
		from: "ledger l",
		columns: []column{
			{"l.id", id, customerIDs},
			{"l.booked", moment, []string{"'2025-01-01 09:00:00'", "'2025-01-04'", "'2025-01-07 18:00:00'"}},
			{"l.score", integer, []string{"50", "200", "380"}},
			{"l.tag", folded, []string{"'bo3'", "'emil'", "'p'"}},
			{"l.zone", integer, []string{"1", "2"}},
		},
		unique: []string{"l.id"},
	}
)

// together draws a source whose joined rows lie on one shard.
func (g *Generator) together() source {
	p, c := parcels("p"), customers("c")
	switch g.IntN(9) {
	case 0:
		return c
	case 1:
		return scans
	case 2:
		return c.join("JOIN", p, "p.customer_id = c.id")
	case 3:
		return c.join("LEFT JOIN", p, "c.id = p.customer_id AND "+g.comparison(p))
	case 4:
		return p.join("JOIN", c, "c.id = p.customer_id").join(pick(g, "JOIN", "LEFT JOIN"), regions, "r.code = c.region")
	}
	return p
}

// anywhere also draws joins across shards.
func (g *Generator) anywhere() source {
	p, c := parcels("p"), customers("c")
	how := pick(g, "JOIN", "LEFT JOIN", "RIGHT JOIN", g.engine.Pick("FULL JOIN", "LEFT JOIN"))
	switch g.IntN(10) {
	case 0:
		return p.join(how, c, "c.id = p.recipient_id")
	case 1:
		return c.join(how, p, "p.recipient_id = c.id AND "+g.comparison(pick(g, p, c)))
	case 2:
		return regions.join(how, c, "c.region = r.code AND "+g.comparison(c))
	case 3:
		return p.join(how, tariffs, "t.weight = p.weight")
	case 4:
		return scans.join(how, p, "p.id = s.parcel_id").join("LEFT JOIN", c, "c.id = p."+pick(g, "customer_id", "recipient_id"))
	case 5:
		return c.join(how, p, "p.customer_id = c.id AND "+g.comparison(pick(g, p, c)))
	}
	return g.together()
}
