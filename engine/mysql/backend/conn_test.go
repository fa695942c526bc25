package backend

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
)

var formats = []db.Format{{}, {Binary: true}}

func TestDial(t *testing.T) {
	address := server.URL(localdb.Database)
	_, err := new(Dialer).Dial(t.Context(), db.Target{URL: address, Login: db.Login{User: localdb.User, Password: "wrong"}})
	expectCode(t, err, 1045)
	if _, err := new(Dialer).Dial(t.Context(), db.Target{URL: address + "?ssl-mode=verify_identity"}); err == nil {
		t.Fatal("an unknown certificate was accepted")
	}
	conn, err := new(Dialer).Dial(t.Context(), db.Target{URL: address + "?ssl-ca=" + server.CertFile()})
	check(t, err)
	defer conn.Close()
	rows, err := db.Strings(conn, "SHOW SESSION STATUS LIKE 'Ssl_version'")
	if check(t, err); !strings.HasPrefix(rows[0][1], "TLS") {
		t.Fatalf("not encrypted: %q", rows)
	}
}

func TestMariaDBUnderAnotherVersionIsRefused(t *testing.T) {
	if !dial(t).server.Maria {
		return // MySQL has no such option
	}
	disguised, err := localdb.Start(t.Context(), localdb.Options{Engine: localdb.MySQL, Settings: map[string]string{"version": "8.4.0"}})
	check(t, err)
	defer func() { check(t, disguised.Stop()) }()
	if _, err := new(Dialer).Dial(t.Context(), db.Target{URL: disguised.URL(localdb.Database)}); !sqlerr.Is(err, sqlerr.ConfigError) {
		t.Fatalf("got %v, want a refusal", err)
	}
}

func TestLargePackets(t *testing.T) {
	c := dial(t)
	const frame = 1<<24 - 1
	for _, format := range formats {
		for _, size := range []int{frame - 6, frame - 4, frame + 1000} {
			value := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
			rows := collect(t, c.Start(&db.Query{SQL: "SELECT CONCAT(?)", Args: []db.Value{{Data: value}}, Format: format}))
			if !bytes.Equal(rows[0][0], value) {
				t.Fatalf("%d bytes came back changed", size)
			}
		}
	}
}

func TestPacketLimitBoundsEachArgument(t *testing.T) {
	admin := dial(t)
	run(t, admin, "SET GLOBAL max_allowed_packet = 1048576")
	c := dial(t)
	run(t, admin, "SET GLOBAL max_allowed_packet = 67108864")
	text, blob := bytes.Repeat([]byte("é"), 400_000), bytes.Repeat([]byte{0, 0xFF}, 400_000)
	q := &db.Query{SQL: "SELECT CONCAT(CHAR_LENGTH(?)), CONCAT(?), CONCAT(?), CONCAT(?)", Format: db.Format{Binary: true}, Keep: true,
		Args: []db.Value{{Data: text, Type: wire.Text}, {Data: []byte("short"), Type: wire.Text}, {Data: blob, Type: wire.Blob}, {}}}
	want := db.Row{[]byte("400000"), []byte("short"), blob, nil}
	if !slices.EqualFunc(collect(t, c.Start(q))[0], want, bytes.Equal) {
		t.Fatal("the arguments came back changed")
	}
	q.Args[2].Data = slices.Repeat(blob, 2)
	_, err := db.Each(c.Start(q), nil)
	expectCode(t, err, 1153)
	q.Args[2].Data = blob
	if !slices.EqualFunc(collect(t, c.Start(q))[0], want, bytes.Equal) {
		t.Fatal("a refused execution has changed the next")
	}
}

// The other shards may get all the rows for a while.
func TestLoadOutlastsTheServersReadTimeout(t *testing.T) {
	admin := dial(t)
	run(t, admin, "SET GLOBAL net_read_timeout = 1, GLOBAL local_infile = ON", "CREATE TABLE trickle (n int)")
	c := dial(t)
	run(t, admin, "SET GLOBAL net_read_timeout = DEFAULT")
	loader, err := c.Load("LOAD DATA LOCAL INFILE 'rows' INTO TABLE trickle", nil)
	check(t, err)
	loader.Write([]byte("1\n"))
	time.Sleep(1500 * time.Millisecond)
	loader.Write([]byte("2\n"))
	loader.Finish()
	_, err = loader.Wait()
	check(t, err)
	expect(t, c, "SELECT count(*) FROM trickle", "2")
}

func TestDoubtfulOptionsAreRefused(t *testing.T) {
	for _, options := range []string{"ssl-mode=required;ssl-ca=ca.pem", "ssl-ca=100%.pem", "ssl-key=key.pem", "ssl-mode=disabled&SSL-MODE=required"} {
		if _, err := parseAddress("mysql://app:secret@127.0.0.1/shop?" + options); err == nil {
			t.Errorf("%s was accepted", options)
		}
	}
}

func TestLongPasswordAfterASwitchOfPlugin(t *testing.T) {
	const password = "longer than the twenty bytes of a salt"
	admin, method := dial(t), "WITH sha256_password BY '"+password+"'"
	if admin.server.Maria {
		method = "BY '" + password + "'" // it has no such plugin
	}
	run(t, admin, "CREATE USER switcher@'127.0.0.1' IDENTIFIED "+method, "GRANT SELECT ON "+localdb.Database+".* TO switcher@'127.0.0.1'")
	conn, err := new(Dialer).Dial(t.Context(), db.Target{URL: server.URL(localdb.Database), Login: db.Login{User: "switcher", Password: password}})
	check(t, err)
	conn.Close()
}

func TestPipelineOfLargeRequestsAndReplies(t *testing.T) {
	c := dial(t)
	c.SetDeadline(time.Now().Add(20 * time.Second))
	var replies []db.Rows
	for _, letter := range "abc" {
		replies = append(replies, c.Start(&db.Query{SQL: "SELECT ? AS v", Args: []db.Value{{Data: bytes.Repeat([]byte{byte(letter)}, 6<<20)}}}))
	}
	for _, i := range []int{2, 0, 1} {
		if cell := collect(t, replies[i])[0][0]; len(cell) != 6<<20 || cell[0] != "abc"[i] {
			t.Fatalf("reply %d is another's", i)
		}
	}
	if !c.Idle() {
		t.Fatal("not idle")
	}
}

func TestWriteDoesNotRunIfItsTransactionFailedToBegin(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TEMPORARY TABLE unbegun (n int)")
	c.Queue("START NOTHING")
	_, err := db.Exec(c, "INSERT INTO unbegun VALUES (1)")
	expectCode(t, err, 1064)
	c.Queue("START NOTHING")
	_, err = db.Exec(c, "SELECT 1")
	expectCode(t, err, 1064)
	expect(t, c, "SELECT COUNT(*) FROM unbegun", "0")
}

func TestCloseStopsTheStatementAndKeepsTheTransaction(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TABLE kept (n int)", "XA START 'a'", "INSERT INTO kept VALUES (1)")
	started := time.Now()
	for _, format := range formats {
		rows := c.Start(&db.Query{SQL: endless, Format: format})
		_, err := rows.Next()
		check(t, err)
		check(t, rows.Close())
		check(t, c.Start(&db.Query{SQL: "SELECT SLEEP(60)", Format: format}).Close())
	}
	run(t, c, "XA END 'a'", "XA COMMIT 'a' ONE PHASE")
	if expect(t, c, "SELECT n FROM kept", "1"); time.Since(started) > 30*time.Second || !c.Idle() {
		t.Fatalf("took %v, idle %v", time.Since(started), c.Idle())
	}
}

// lateSocket delivers requests after a KILL QUERY that was meant for them.
type lateSocket struct{ net.Conn }

func (s lateSocket) Write(data []byte) (int, error) {
	time.Sleep(6 * db.DrainTime)
	return s.Conn.Write(data)
}

func TestCloseKillsAgainIfTheFirstKillCameTooEarly(t *testing.T) {
	c, started := dial(t), time.Now()
	c.stream.SetSocket(lateSocket{c.socket})
	check(t, c.Start(&db.Query{SQL: "SELECT SLEEP(40)"}).Close())
	if time.Since(started) >= 40*time.Second {
		t.Fatal("the statement ran to its end")
	}
}

func TestCancelOfAnIdleConnectionHitsNothing(t *testing.T) {
	c := dial(t)
	c.Cancel()
	expect(t, c, "SELECT SLEEP(0.01)", "0")
}

func TestKilledConnectionIsDown(t *testing.T) {
	c := dial(t)
	if _, err := db.Exec(c, "KILL CONNECTION_ID()"); err == nil {
		t.Fatal("no error")
	}
	if _, err := db.Exec(c, "SELECT 1"); !sqlerr.Is(err, sqlerr.ShardDown) || !c.Broken() {
		t.Fatal(err)
	}
}

func TestStatementsDoNotAllocate(t *testing.T) {
	c := dial(t)
	for _, format := range formats {
		q := &db.Query{SQL: endless + " WHERE a.n < ? LIMIT 20", Args: []db.Value{{Data: []byte("5"), Type: wire.Integer}}, Format: format, Keep: true}
		if n := testing.AllocsPerRun(20, func() {
			if outcome, err := db.Each(c.Start(q), nil); err != nil || outcome.Affected != 20 {
				t.Fatal(outcome, err)
			}
		}); n > 0 {
			t.Errorf("binary %v: %v allocations", format.Binary, n)
		}
	}
}

func TestKeptStatementsAreBounded(t *testing.T) {
	c := dial(t)
	for epoch := range uint64(2 * maxStatements) {
		collect(t, c.Start(&db.Query{SQL: "SELECT 1", Format: formats[1], Keep: epoch%8 != 0, Epoch: epoch}))
	}
	expect(t, c, "SHOW SESSION STATUS LIKE 'Com_stmt_close'", "Com_stmt_close", "128")
}

func TestArgumentsStayValues(t *testing.T) {
	c := dial(t)
	for _, setting := range []string{"sql_mode = ''", "sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'", "sql_mode = '', NAMES gbk"} {
		set(t, c, nil, "SET "+setting, sqlMode, charsetClient, charsetResults, collationConnection)
		for _, text := range []string{"", `'`, `\`, `\'; --`, "a\x00?\"", "\xbf\\' OR 1 -- "} {
			if text != strings.ToValidUTF8(text, "") && !strings.HasSuffix(setting, "gbk") {
				continue
			}
			rows, err := db.Strings(c, "SELECT '?', /* ? */ ?", text)
			if check(t, err); rows[0][1] != text {
				t.Errorf("%s: %q came back as %q", setting, text, rows[0][1])
			}
		}
	}
}

type notices []*sqlerr.Error

func (n *notices) Notice(e *sqlerr.Error) { *n = append(*n, e) }
func (n *notices) Notify([]byte)          {}

func TestWarningsAndSeveralResults(t *testing.T) {
	c := dial(t)
	var heard notices
	c.Attach(&heard, nil)
	run(t, c, "CREATE PROCEDURE twice() BEGIN SELECT 1; SELECT 2, 3; END")
	if expect(t, c, "SELECT CAST('1x' AS SIGNED)", "1"); len(heard) != 1 || heard[0].Code != 1292 {
		t.Fatal(heard)
	}
	rows := c.Start(&db.Query{SQL: "CALL twice()"})
	for _, width := range []int{1, 2, 0} {
		columns, err := rows.Columns()
		for err == nil {
			_, err = rows.Next()
		}
		if err != io.EOF || len(columns) != width || rows.Outcome().More != (width > 0) {
			t.Fatal(columns, err, rows.Outcome())
		}
	}
	if check(t, rows.Close()); !c.Idle() {
		t.Fatal("not idle")
	}
}

// smallMeter has room for a megabyte.
type smallMeter struct{ used int }

func (m *smallMeter) Charge(n int)   { m.used += n }
func (m *smallMeter) Release(n int)  { m.used -= n }
func (m *smallMeter) ReadAhead() int { return 64 << 10 }

func (m *smallMeter) Reserve(n int) error {
	if m.used+n > 1<<20 {
		return sqlerr.New(sqlerr.NoMemory, "no room")
	}
	m.used += n
	return nil
}

func TestRepliesPastTheBudgetFailAlone(t *testing.T) {
	c, meter := dial(t), &smallMeter{}
	c.Attach(nil, meter)
	if _, err := db.Exec(c, "SELECT REPEAT('x', 2000000)"); !sqlerr.Is(err, sqlerr.NoMemory) {
		t.Fatal(err)
	}
	paused := c.Start(&db.Query{SQL: endless + " LIMIT 30000"})
	_, err := paused.Next()
	check(t, err)
	expect(t, c, "SELECT 1", "1")
	if _, err := db.Each(paused, nil); !sqlerr.Is(err, sqlerr.NoMemory) {
		t.Fatal(err)
	}
	if c.Attach(nil, nil); meter.used != 0 || !c.Idle() {
		t.Fatalf("%d bytes are still charged; idle %v", meter.used, c.Idle())
	}
}

func TestLoginWithFewRights(t *testing.T) {
	run(t, dial(t), "CREATE USER reader IDENTIFIED BY 'p'", "GRANT SELECT ON shop.* TO reader")
	conn, err := new(Dialer).Dial(t.Context(), db.Target{URL: server.URL(localdb.Database), Login: db.Login{User: "reader", Password: "p"}})
	check(t, err)
	defer conn.Close()
	c := conn.(*Conn)
	_, err = c.LoadCatalog()
	check(t, err)
	s := set(t, c, set(t, c, nil, "DO 0"), "SET time_zone = '+01:00'", wire.AnySetting)
	c.Taint()
	c.Adopt(s)
	check(t, c.Start(&db.Query{SQL: "SELECT SLEEP(20)"}).Close())
	expect(t, c, "SELECT @@time_zone", "+01:00")
}

func TestCancelledQueryNeverSeemsEmpty(t *testing.T) {
	c := dial(t)
	var keys []string
	for n := range 900 {
		keys = append(keys, fmt.Sprint(2*n))
	}
	list := strings.Join(keys, ", ")
	run(t, c, "CREATE TEMPORARY TABLE ranged (id int PRIMARY KEY, a int, b int, KEY (a, b), KEY (b, a))",
		"INSERT INTO ranged (id) VALUES ("+strings.Join(keys, "), (")+")", "UPDATE ranged SET a = id, b = id")
	// So many ranges keep the server planning for most of the query's time.
	sql, stopped := "SELECT id FROM ranged WHERE a IN ("+list+") AND b IN ("+strings.Join(keys[:15], ", ")+") LIMIT 1", 0
	for n := range 100 {
		rows := c.Start(&db.Query{SQL: sql})
		var cancel sync.WaitGroup
		cancel.Go(c.Cancel)
		time.Sleep(time.Duration(n) * 20 * time.Microsecond)
		outcome, err := db.Each(rows, nil)
		cancel.Wait()
		if err != nil {
			expectCode(t, err, 1317)
			stopped++
		} else if outcome.Affected != 1 {
			t.Fatalf("try %d succeeded with no row", n)
		}
	}
	if stopped == 0 {
		t.Fatal("no query was stopped")
	}
	expect(t, c, "SELECT count(*) FROM ranged", "900")
}

func TestCancelSparesAStrangerAfterARestart(t *testing.T) {
	c, stranger := dial(t), dial(t)
	c.id, c.opened = stranger.id, c.opened.Add(-24*time.Hour)
	rows := stranger.Start(&db.Query{SQL: "SELECT SLEEP(0.3)"})
	stranger.Flush()
	c.Cancel()
	if got := collect(t, rows); string(got[0][0]) != "0" || !c.Broken() {
		t.Fatalf("the stranger got %q, and the old connection's Broken is %v", got, c.Broken())
	}
}
