package integration

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"riffle/integration/testbed"
)

type messages = []pgproto3.FrontendMessage

func parse(name, sql string) *pgproto3.Parse {
	return &pgproto3.Parse{Name: name, Query: testbed.Inline(sql)}
}

func bindTo(portal, statement string, values ...string) *pgproto3.Bind {
	bind := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, value := range values {
		bind.Parameters = append(bind.Parameters, []byte(testbed.Inline(value)))
	}
	return bind
}

func execute(portal string, rows uint32) *pgproto3.Execute {
	return &pgproto3.Execute{Portal: portal, MaxRows: rows}
}

func describe(kind byte, name string) *pgproto3.Describe {
	return &pgproto3.Describe{ObjectType: kind, Name: name}
}

func simple(sql string) messages { return messages{&pgproto3.Query{String: testbed.Inline(sql)}} }

func extended(sql string) messages { return messages{parse("", sql), bindTo("", ""), execute("", 0)} }

var synced = messages{&pgproto3.Sync{}}

// transcript sends all messages in one write, and lists the replies without what may differ between two databases.
func transcript(t *testing.T, url string, script messages) (replies [][]string) {
	t.Helper()
	conn := connectPgx(t, url).PgConn()
	check(t, conn.Conn().SetDeadline(time.Now().Add(testbed.Patience)))
	frontend, pending := conn.Frontend(), 0
	for _, message := range script {
		frontend.Send(message)
		switch message.(type) {
		case *pgproto3.Sync, *pgproto3.Query:
			pending++
		}
	}
	check(t, frontend.Flush())
	for pending > 0 {
		message, err := frontend.Receive()
		if err != nil {
			return append(replies, []string{err.Error()})
		}
		reply := []string{fmt.Sprintf("%T", message)}
		switch m := message.(type) {
		case *pgproto3.RowDescription:
			for _, f := range m.Fields {
				reply = append(reply, fmt.Sprint(string(f.Name), " type ", f.DataTypeOID, " modifier ", f.TypeModifier, " format ", f.Format))
			}
		case *pgproto3.ParameterDescription:
			reply = append(reply, fmt.Sprint(m.ParameterOIDs))
		case *pgproto3.DataRow:
			reply = append(reply, testbed.TextRow(m.Values)...)
		case *pgproto3.CommandComplete:
			reply = append(reply, string(m.CommandTag))
		case *pgproto3.ErrorResponse:
			reply = append(reply, m.Code)
		case *pgproto3.ReadyForQuery:
			reply = append(reply, string(m.TxStatus))
			pending--
		}
		replies = append(replies, reply)
	}
	return replies
}

func sameTranscript(t *testing.T, bed *testbed.Bed, script messages) {
	t.Helper()
	bed.Reset(t)
	check(t, testbed.DiffRows(transcript(t, bed.Riffles[0].URL, script), transcript(t, bed.OracleURL, script)))
}

func TestPostgresMessages(t *testing.T) {
	const (
		merged  = "SELECT id, price FROM parcels WHERE weight < $1 ORDER BY label, id"
		routed  = "SELECT id FROM parcels WHERE customer_id = $1 ORDER BY id"
		grouped = "SELECT weight, count(*) FROM parcels GROUP BY weight ORDER BY weight"
		balance = "SELECT id, coins FROM wallets ORDER BY id"
	)
	longName := strings.Repeat("n", 63)
	scripts := map[string][]messages{
		"describe": {
			{parse("m", merged+" LIMIT $2"), describe('S', "m"), parse("w", "UPDATE wallets SET memo = $1 WHERE id = $2"), describe('S', "w")},
			{parse("g", grouped), describe('S', "g"), bindTo("", "m", "2", "3"), describe('P', ""), execute("", 0)}, synced,
		},
		"mixed formats and declared types": {{
			&pgproto3.Parse{Query: "SELECT price, id, sent_at FROM parcels WHERE customer_id IN ($1, $2) AND weight > $3 ORDER BY price, sent_at, id", ParameterOIDs: []uint32{20, 0, 21}},
			&pgproto3.Bind{
				ParameterFormatCodes: []int16{1, 0, 1}, ResultFormatCodes: []int16{1, 0, 1},
				Parameters: [][]byte{binary.BigEndian.AppendUint64(nil, uint64(testbed.CustomerID(2))), fmt.Append(nil, testbed.CustomerID(3)), {0, 15}},
			},
			describe('P', ""), execute("", 0),
		}, synced},
		"portals take turns": {
			simple("BEGIN"),
			{parse("m", merged), parse("r", routed), parse("g", grouped), bindTo("a", "m", "9"), bindTo("b", "r", "#{customer 1}"), bindTo("c", "g"), bindTo("d", "m", "3")},
			{execute("a", 3), execute("b", 2), execute("c", 4), execute("d", 1), execute("a", 150)}, synced,
			simple(addCoins(1, 1)),
			{execute("b", 0), execute("c", 5), &pgproto3.Close{ObjectType: 'P', Name: "d"}, execute("a", 0), execute("a", 1)}, synced,
			simple("COMMIT"), {execute("c", 1)}, synced,
		},
		"a portal is suspended on its last row": {
			{parse("", merged+" LIMIT 4"), bindTo("", "", "9"), execute("", 4), execute("", 4)}, synced,
		},
		"Sync ends an unfinished portal": {
			{parse("", merged), bindTo("p", "", "30"), execute("p", 1)}, synced, {execute("p", 1)}, synced, simple(grouped),
		},
		"a pipeline is one transaction": {
			extended(addCoins(1, 1)), extended(addCoins(2, 1)), extended(balance), synced,
			extended(addCoins(1, 5)), extended(addCoins(3, -500)), extended(addCoins(2, 5)), synced, simple(balance),
		},
		"several statements in one message": {
			simple(addCoins(1, 1) + "; " + grouped + ";; " + addCoins(2, 1)),
			simple(addCoins(1, 5) + "; " + addCoins(3, -500) + "; " + addCoins(2, 5)),
			simple(addCoins(0, 7) + "; SELEC"),
			simple("BEGIN; " + addCoins(2, 9) + "; COMMIT; " + addCoins(3, 9) + "; SELECT 1/0"), simple(balance),
		},
		"a failed transaction": {
			simple("BEGIN"), extended(addCoins(2, -500)), synced, extended(grouped), synced, simple(balance), extended("COMMIT"), synced,
		},
		"a failed transaction takes no Bind or Describe": {
			{parse("b", balance), parse("r", "ROLLBACK")}, synced, simple("BEGIN"), simple("SELECT 1/0"),
			{bindTo("", "b")}, synced, {describe('S', "b")}, synced, {describe('S', "r"), bindTo("", "r"), execute("", 0)}, synced,
		},
		"a portal sees the rows as of its Bind": {
			{parse("b", balance), bindTo("p", "b")}, extended(addCoins(1, 1)), {execute("p", 0)}, synced,
			simple("BEGIN"), {parse("s", "SELECT sum(coins) FROM wallets"), parse("o", "SELECT coins FROM wallets WHERE id = #{customer 2}")},
			{parse("w", "WITH w AS ("+addCoins(3, 1)+") SELECT 1"), bindTo("unused", "w"), bindTo("p", "b"), bindTo("q", "s"), bindTo("r", "o")}, synced,
			simple(addCoins(2, 1)), {execute("p", 3), execute("q", 0), execute("r", 0), execute("p", 0)}, synced, simple("COMMIT"), simple(balance),
		},
		"a cursor in the order of the ids misses later writes": {
			simple("BEGIN; DECLARE c CURSOR FOR " + balance), simple("FETCH 1 c"), simple("UPDATE wallets SET coins = 5"), simple("FETCH ALL c"),
		},
		"a FETCH that is read in part": {
			simple("BEGIN; DECLARE c CURSOR FOR " + balance), {parse("", "FETCH 4 FROM c"), bindTo("", ""), execute("", 1), execute("", 1)}, synced,
			simple("FETCH 1 FROM c"),
		},
		"BINARY holds for a simple FETCH only, and a Bind's format for Execute only": {
			simple("BEGIN; DECLARE c BINARY CURSOR FOR " + balance), {describe('P', "c"), execute("c", 2)}, synced, simple("FETCH c"),
			{execute("c", 0), parse("", balance), &pgproto3.Bind{DestinationPortal: "p", ResultFormatCodes: []int16{1}}}, synced,
			simple("FETCH p"), {execute("p", 1)}, synced,
		},
		"broken UTF-8 stops a whole message": {simple("BEGIN; " + addCoins(1, 1) + "; COMMIT; SELECT '\xff'"), simple(balance)},
		"the string 'now' is read at each Parse": slices.Repeat([]messages{
			extended("SELECT 'now'::timestamptz = now() FROM wallets WHERE id = #{customer 1} AND ' Now '::timestamptz = now()"), synced,
			simple("SELECT 'now'::timestamptz = now() FROM wallets WHERE id = #{customer 1}"),
		}, 4),
		"long names": {
			{parse(longName+"x", balance)}, synced, simple("EXECUTE " + longName),
			simple("BEGIN; DECLARE " + longName + " CURSOR FOR " + balance), {describe('P', longName+"y"), execute(longName+"z", 2)}, synced,
		},
		"a message of several is a transaction block": {
			simple("SELECT 1; DECLARE c CURSOR FOR " + balance), simple("DISCARD ALL; SELECT 1"),
		},
		"a failed transaction takes no Parse of a FETCH": {simple("BEGIN"), simple("SELECT 1/0"), {parse("", "FETCH c")}, synced},
		"a void parameter": {{
			&pgproto3.Parse{Query: "SELECT abs(sum(coins), $1) FROM wallets", ParameterOIDs: []uint32{2278}},
			&pgproto3.Bind{Parameters: [][]byte{nil}}, execute("", 0),
		}, synced},
		"no columns": {
			simple("SELECT FROM wallets ORDER BY id LIMIT 3"), {parse("", "SELECT FROM wallets"), describe('S', ""), bindTo("", ""), execute("", 0)}, synced,
		},
		"empty statements": {simple(""), simple(" -- nothing"), simple(";"), {parse("", ""), bindTo("", ""), describe('P', ""), execute("", 0)}, synced},
		"misuse": {
			{bindTo("", "unknown")}, synced, {execute("unknown", 0)}, synced, {describe('S', "unknown")}, synced,
			{parse("r", routed), parse("r", routed)}, synced, {bindTo("", "r")}, synced, {bindTo("", "r", "1", "2")}, synced,
			{parse("", "SELECT 1; SELECT 2")}, synced, {parse("", "SELECT nothing FROM parcels ORDER BY id")}, synced,
			{&pgproto3.Close{ObjectType: 'S', Name: "r"}, &pgproto3.Close{ObjectType: 'S', Name: "r"}, bindTo("", "r", "1")}, synced,
		},
	}
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		for name, script := range scripts {
			t.Run(name, func(t *testing.T) {
				sameTranscript(t, bed, slices.Concat(script...))
			})
		}
	})
}

func TestErrorPositions(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		conn := connectPgx(t, bed.Riffles[0].URL).PgConn()
		want := func(err error, positions ...int32) {
			t.Helper()
			if e, ok := errors.AsType[*pgconn.PgError](err); !ok || !slices.Contains(positions, e.Position) {
				t.Errorf("got %#v, want a position among %d", err, positions)
			}
		}
		want(conn.Exec(patient(t), "SELECT 'é'; SELEC 1").Close(), 13)
		_, err := conn.Prepare(patient(t), "", ";SELECT nothing", nil)
		want(err, 9)
		check(t, conn.Exec(patient(t), "SET client_encoding = latin1").Close())
		want(conn.Exec(patient(t), "SELECT '\xc3\xa9', nothing").Close(), 14)
		want(conn.Exec(patient(t), "SELECT '\xc3\xa9'; SELECT nothing").Close(), 21, 0)
	})
}

func TestTextThatASetWouldReread(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		for sql, state := range map[string]string{
			`SET standard_conforming_strings = off; SELECT 'a\\b'`:         "0A000",
			`SET client_encoding = latin1; SELECT length('é')`:             "0A000",
			`SET client_encoding = latin1; SELECT 'a\\b'`:                  "",
			`SET client_encoding = utf8; SET work_mem = '5MB'; SELECT 'é'`: "",
		} {
			_, err := connectPgx(t, bed.Riffles[0].URL).PgConn().Exec(patient(t), sql).ReadAll()
			if refusal, _ := errors.AsType[*pgconn.PgError](err); (err == nil) != (state == "") || refusal != nil && refusal.Code != state {
				t.Errorf("%s: got %v, want the state %q", sql, err, state)
			}
		}
	})
}

func TestSuspendedFetchIsNeverOvertaken(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		const declare = "DECLARE c CURSOR FOR SELECT id FROM parcels ORDER BY id"
		for name, between := range map[string]messages{"moved": extended("FETCH 1 c"), "replaced": append(extended("CLOSE c"), extended(declare)...)} {
			replies := transcript(t, bed.Riffles[0].URL, slices.Concat(simple("BEGIN; "+declare),
				messages{parse("f", "FETCH 4 c"), bindTo("p", "f"), execute("p", 1)}, between, messages{execute("p", 0)}, synced))
			if end := replies[len(replies)-2]; !slices.Contains(end, "0A000") {
				t.Errorf("%s: got %q, want a refusal", name, end)
			}
		}
	})
}

func TestFlushDeliversWithoutSync(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		conn := connectPgx(t, bed.Riffles[0].URL).PgConn()
		for _, message := range (messages{parse("", "SELECT id FROM parcels ORDER BY price, id"), bindTo("", ""), execute("", 2), &pgproto3.Flush{}}) {
			conn.Frontend().Send(message)
		}
		check(t, conn.Frontend().Flush())
		for _, want := range []string{"ParseComplete", "BindComplete", "DataRow", "DataRow", "PortalSuspended"} {
			if got := fmt.Sprintf("%T", must(conn.ReceiveMessage(patient(t)))(t)); got != "*pgproto3."+want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestMalformedPostgresMessages(t *testing.T) {
	framed := func(kind, body string) string {
		return kind + string(binary.BigEndian.AppendUint32(nil, uint32(4+len(body)))) + body + "S\x00\x00\x00\x04"
	}
	prepared := "P\x00\x00\x00\x11\x00SELECT $1\x00\x00\x00"
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bystander := bed.Connect(t)
		for name, bytes := range map[string]string{
			"an unknown type":             framed("~", "abc"),
			"a length below its own size": "Q\x00\x00\x00\x01",
			"a negative length":           "Q\xff\xff\xff\xfe",
			"a length of 2 GB":            "Q\x7f\xff\xff\xf0SELECT",
			"a query without its end":     framed("Q", "SELECT 1"),
			"a Parse that is cut short":   framed("P", "\x00SELECT 1\x00\x00\x09"),
			"a Bind with too few values":  prepared + framed("B", "\x00\x00\x00\x00\x7f\xff"),
			"a value past the message":    prepared + framed("B", "\x00\x00\x00\x00\x00\x01\x7f\xff\xff\xffx"),
			"a negative value length":     prepared + framed("B", "\x00\x00\x00\x00\x00\x01\xff\xff\xff\x00\x00\x00"),
			"more formats than values":    prepared + framed("B", "\x00\x00\x00\x02\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01x\x00\x00"),
			"an empty Describe":           framed("D", ""),
			"an empty Execute":            framed("E", ""),
		} {
			t.Run(name, func(t *testing.T) {
				conn := connectPgx(t, bed.Riffles[0].URL).PgConn()
				check(t, conn.Conn().SetDeadline(time.Now().Add(5*time.Second)))
				must(conn.Conn().Write([]byte(bytes)))(t)
				for {
					message, err := conn.Frontend().Receive()
					if _, refused := message.(*pgproto3.ErrorResponse); refused || (err != nil && !isTimeout(err)) {
						return
					}
					if _, ready := message.(*pgproto3.ReadyForQuery); ready || err != nil {
						t.Fatalf("got %T and %v, want an error or a closed connection", message, err)
					}
				}
			})
		}
		bystander.WantValue("SELECT count(*) FROM regions", "6")
	})
}
