package testbed

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// The sizes of the tables that tests only read.
const (
	Customers    = 120
	Parcels      = 900
	LedgerRows   = 30_000
	TimelineRows = 20_000
)

// Wallets is how many rows Reset leaves in wallets: customer n's has 100 coins and the memo 'wn'.
const Wallets = 12

var (
	//go:embed schema/postgres.sql
	postgresSchema string
	//go:embed schema/mysql.sql
	mysqlSchema string
	//go:embed schema/indexes.sql
	indexes string
	//go:embed schema/tables.yaml
	tablesConfig string
)

// everywhere is the shard of a reference table's rows, and the share of a database that holds all rows.
const everywhere = -1

// table makes the rows of one table.
type table struct {
	name string
	size int
	row  func(n int) (shard int, values string)
}

var (
	names  = []string{"ada", "Ada", "Åsa", "bo", "Bo", "de Vries", "Devi", "Émile", "emil", "O'Neil", "oona", "Zoë", "zed", "_root", "李"}
	labels = []string{"", "books", "Books", "books ", "béret", "Beret", "co-op", "coop", "Glass", "glass 10", "glass 9", "ñame", "Zinc"}
	states = []string{"booked", "held", "lost", "moving", "moving", "signed", "signed", "signed"}
	plans  = []string{"trial", "basic", "plus", "corporate"}
	// XX has no row in regions, and no customer lives in AQ.
	regionCodes = []string{"N", "NE", "S", "SW", "W", "AQ"}
	homeCodes   = []string{"N", "NE", "S", "SW", "W", "XX"}
)

func number(n int64) string { return strconv.FormatInt(n, 10) }

func oneOf(values []string, row, salt int) string {
	return Quote(values[scatter(row, salt, len(values))])
}

// orNull makes one value in five NULL.
func orNull(row, salt int, value string) string {
	if scatter(row, salt+100, 5) == 0 {
		return "NULL"
	}
	return value
}

func timestamp(sinceStart time.Duration) string {
	return time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(sinceStart).Format("'2006-01-02 15:04:05.999999'")
}

func readTables(e Engine) []table {
	return []table{
		{"regions", len(regionCodes), func(n int) (int, string) {
			return everywhere, fmt.Sprintf("'%s', 'region %c', %d", regionCodes[n], 'z'-n, n%3)
		}},
		{"tariffs", 15, func(n int) (int, string) { return 0, fmt.Sprintf("%d, %d.25", n*2, 3+n%4) }},
		{"customers", Customers, customerRow},
		{"parcels", Parcels, parcelRow},
		{"ledger", LedgerRows, ledgerRow},
		{"timeline", TimelineRows, timelineRow},
		samples(e),
	}
}

func customerRow(n int) (int, string) {
	return n % ShardCount, fmt.Sprintf("%d, %s, %s, %s, %s, %d.%d", CustomerID(n), oneOf(names, n, 1),
		orNull(n, 2, oneOf(homeCodes, n, 2)), oneOf(plans, n, 3),
		orNull(n, 4, fmt.Sprintf("'2024-%02d-15'", 1+scatter(n, 4, 12))), scatter(n, 5, 60)-10, 5*(n%2))
}

func parcelRow(n int) (int, string) {
	sent := time.Duration(scatter(n, 7, 200))*6*time.Hour + time.Duration(n%2)*time.Microsecond
	return senderOf(n) % ShardCount, fmt.Sprintf("%d, %d, %s, %s, %s, %d.%02d, %s, %s, %s",
		ParcelID(n), CustomerID(senderOf(n)), orNull(n, 3, number(CustomerID(scatter(n, 3, Customers)))),
		oneOf(states, n, 4), orNull(n, 5, strconv.Itoa(scatter(n, 5, 25))), scatter(n, 6, 120), 25*scatter(n, 10, 4),
		orNull(n, 9, oneOf(labels, n, 9)), timestamp(sent), orNull(n, 8, timestamp(sent.Truncate(48*time.Hour)+72*time.Hour)))
}

// ledgerRow is skewed: shard 1 is empty and shard 2 has nine rows in ten. By booked, shard 3 has the first
// stretch to itself and shard 0 shares the last; by score and tag the shards are interleaved.
func ledgerRow(n int) (int, string) {
	shard := 2
	switch {
	case n < LedgerRows*7/100:
		shard = 3
	case n >= LedgerRows*94/100 && n%2 == 0:
		shard = 0
	}
	return shard, fmt.Sprintf("%d, %s, %s, %s, %d", idOn(shard, n), timestamp(time.Duration(n/3)*time.Minute),
		orNull(n, 1, strconv.Itoa(scatter(n, 1, 400))), Quote(names[scatter(n, 2, len(names))]+strconv.Itoa(n%7)), scatter(n, 3, 4))
}

func timelineRow(n int) (int, string) {
	shard := scatter(n, 1, ShardCount)
	closed := timestamp(time.Duration(scatter(n, 2, TimelineRows/2)) * time.Minute)
	if n%2 == 0 {
		closed = "NULL"
	}
	return shard, fmt.Sprintf("%d, %s, %s, 'note %d'", idOn(shard, n), timestamp(time.Duration(n/2)*time.Minute), closed, n)
}

// scanInserts has one statement a row. Only Riffle knows where a hash puts a row, so these go through it.
func scanInserts() (statements []string) {
	for n := range 90 {
		statements = append(statements, fmt.Sprintf("INSERT INTO scans (depot, seq, parcel_id, delay) VALUES ('depot%d', %d, %d, %s)",
			n%18, n/18, ParcelID(scatter(n, 1, 60)), orNull(n, 2, strconv.Itoa(scatter(n, 2, 12)))))
	}
	return statements
}

// inserts loads one shard's share of a table, in an order that depends on shuffle.
func (t table) inserts(share int, shuffle uint64) (statements []string) {
	var rows []string
	for _, n := range rand.New(rand.NewPCG(shuffle, 0)).Perm(t.size) {
		if shard, values := t.row(n); share == everywhere || shard == everywhere || shard == share {
			rows = append(rows, values)
		}
	}
	for len(rows) > 0 {
		n := min(len(rows), 5000)
		statements = append(statements, "INSERT INTO "+t.name+" VALUES ("+strings.Join(rows[:n], "), (")+")")
		rows = rows[n:]
	}
	return statements
}

func splitScript(script string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";\n")
}

func schemaStatements(e Engine) []string {
	return append(splitScript(e.Pick(postgresSchema, mysqlSchema)), createSamples(e))
}

// loadStatements create the schema and load one share of the rows.
func loadStatements(e Engine, share int, shuffle uint64) []string {
	statements := schemaStatements(e)
	for _, t := range readTables(e) {
		statements = append(statements, t.inserts(share, shuffle)...)
	}
	statements = append(statements, splitScript(indexes)...)
	return append(statements, e.Pick("VACUUM ANALYZE customers, parcels, ledger, timeline", "ANALYZE TABLE customers, parcels, ledger, timeline"))
}

// WrittenTables are the tables that tests may change, and that Reset restores.
var WrittenTables = []string{"wallets", "members", "messages", "stock", "receipts", "couriers", "journal"}

func resetStatements(share int) (statements []string) {
	for _, name := range WrittenTables {
		statements = append(statements, "DELETE FROM "+name)
	}
	wallets := table{"wallets", Wallets, func(n int) (int, string) {
		return n % ShardCount, fmt.Sprintf("%d, 100, 'w%d'", CustomerID(n), n)
	}}
	return append(statements, wallets.inserts(share, 0)...)
}
