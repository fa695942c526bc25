package backend

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"testing"
	"time"

	"riffle/engine/postgres/datum"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
)

func TestWrongPasswordIsARefusal(t *testing.T) {
	_, err := new(Dialer).Dial(t.Context(), db.Target{URL: server.URL(localdb.Database), Login: db.Login{User: localdb.User, Password: "guess"}})
	failsWith(t, err, sqlerr.WrongPassword)
}

func TestPasswordThatTheServerRespells(t *testing.T) {
	const password = "9µm²"
	exec(t, connect(t), "CREATE ROLE measurer LOGIN PASSWORD '"+password+"'")
	dialTo(t, new(Dialer), db.Target{URL: server.URL(localdb.Database), Login: db.Login{User: "measurer", Password: password}})
}

func TestKeptStatementDoesNotAllocate(t *testing.T) {
	c := connect(t)
	q := &db.Query{SQL: "SELECT n, 'x', NULL FROM generate_series(1, $1) n", Args: []db.Value{{Data: []byte("50"), Type: datum.Int4}}, Keep: true}
	allocations := testing.AllocsPerRun(100, func() {
		if outcome, err := db.Each(c.Start(q), nil); err != nil || outcome.Affected != 50 {
			t.Fatal(outcome, err)
		}
	})
	same(t, allocations, 0)
}

func TestStatementCache(t *testing.T) {
	c := connect(t)
	for i := range maxStatements + 20 {
		same(t, string(readRows(t, c.Start(&db.Query{SQL: fmt.Sprint("SELECT ", i), Keep: true}))[0][0]), strconv.Itoa(i))
	}
	same(t, value(t, c, "SELECT count(*) FROM pg_prepared_statements"), strconv.Itoa(maxStatements))

	exec(t, c, "CREATE TEMP TABLE grows AS SELECT 1 a")
	q := &db.Query{SQL: "SELECT * FROM grows", Keep: true}
	first, second := c.Start(q), c.Start(q)
	same(t, readRows(t, second), readRows(t, first))
	exec(t, c, "ALTER TABLE grows ADD b int")
	_, err := db.Each(c.Start(q), nil)
	same(t, sqlerr.From(err).Stale, true)
	same(t, readRows(t, c.Start(q)), []db.Row{{[]byte("1"), nil}})
	q.Format.Binary = true
	same(t, readRows(t, c.Start(q)), []db.Row{{{0, 0, 0, 1}, nil}})
}

func TestQueuedFailureStopsTheRequest(t *testing.T) {
	c := connect(t)
	exec(t, c, "CREATE TEMP TABLE marks (n int)")
	for _, keep := range []bool{false, true} {
		c.Queue("SELECT 1/0")
		_, err := db.Each(c.Start(&db.Query{SQL: "INSERT INTO marks VALUES (1)", Keep: keep}), nil)
		failsWith(t, err, "22012")
		same(t, c.Idle(), true)
		c.Queue("BEGIN")
		readRows(t, c.Start(&db.Query{SQL: "INSERT INTO marks VALUES (1)", Keep: keep}))
		same(t, c.Idle(), false)
		exec(t, c, "ROLLBACK")
	}
	same(t, value(t, c, "SELECT count(*) FROM marks"), "0")
}

func TestCommitFailureComesBeforeEOF(t *testing.T) {
	c := connect(t)
	exec(t, c, "CREATE TEMP TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	_, err := db.Each(c.Start(&db.Query{SQL: "INSERT INTO late VALUES (1), (1) RETURNING n", Keep: true}), nil)
	failsWith(t, err, sqlerr.UniqueViolation)
}

func TestPortalsTakeTurns(t *testing.T) {
	c := connect(t)
	c.Queue("BEGIN")
	open := func(rows, batch int) db.Rows {
		return c.Start(&db.Query{SQL: fmt.Sprintf("SELECT generate_series(1, %d)", rows), Keep: true, Batch: func() int { return batch }})
	}
	portals := []db.Rows{open(100, 7), open(100, 1), open(100, 50), open(1e9, 10)}
	for n := 1; n <= 100; n++ {
		for _, portal := range portals {
			row, err := portal.Next()
			check(t, err)
			same(t, string(row[0]), strconv.Itoa(n))
		}
		if n%9 == 0 {
			same(t, value(t, c, "SELECT 'between'"), "between")
		}
	}
	for _, portal := range portals[:3] {
		_, err := portal.Next()
		same(t, err, io.EOF)
		same(t, portal.Outcome(), db.Outcome{Verb: "SELECT", Affected: 100})
	}
	for _, portal := range portals {
		check(t, portal.Close())
	}
	same(t, value(t, c, "SELECT count(*) FROM pg_cursors WHERE name <> ''"), "0")
	exec(t, c, "COMMIT")
	same(t, c.Idle(), true)
}

func TestCloseStopsALongResult(t *testing.T) {
	secure := dialTo(t, &Dialer{}, db.Target{First: true, URL: server.URL(localdb.Database)})
	for _, c := range []*Conn{connect(t), secure} {
		for _, sql := range []string{"SELECT generate_series(1, 2000000000)", "SELECT pg_sleep(50)"} {
			start := time.Now()
			check(t, c.Start(&db.Query{SQL: sql}).Close())
			same(t, time.Since(start) < 10*time.Second, true)
			same(t, c.Idle(), true)
			same(t, value(t, c, "SELECT 'on' FROM pg_sleep(0.05)"), "on")
		}
	}
}

func TestHugePipelineDoesNotDeadlock(t *testing.T) {
	c := connect(t)
	big := bytes.Repeat([]byte("x"), 1<<20)
	var replies []db.Rows
	for range 24 {
		replies = append(replies, c.Start(&db.Query{SQL: "SELECT $1::text", Args: []db.Value{{Data: big}}}))
		c.Flush()
	}
	for _, reply := range append(replies[12:], replies[:12]...) {
		same(t, bytes.Equal(readRows(t, reply)[0][0], big), true)
	}
	same(t, c.Idle(), true)
}

func TestEndedSessionIsDown(t *testing.T) {
	c := connect(t)
	_, err := db.Exec(c, "SELECT pg_terminate_backend(pg_backend_pid())")
	failsWith(t, err, sqlerr.ShardDown)
	same(t, c.Broken(), true)
}

type notifications chan []byte

func (notifications) Notice(*sqlerr.Error) {}
func (n notifications) Notify(raw []byte)  { n <- bytes.Clone(raw) }

func TestWatch(t *testing.T) {
	c, heard := connect(t), make(notifications, 1)
	c.Attach(heard, nil)
	exec(t, c, "LISTEN news")
	stop := c.Watch(func() { t.Error("the connection was lost") })
	exec(t, connect(t), "NOTIFY news, 'hello'")
	same(t, bytes.HasSuffix(<-heard, []byte("news\x00hello\x00")), true)
	stop()
	same(t, value(t, c, "SELECT 1"), "1")
}

func TestNotificationsOutlastAChangeOfSettingsButNotOfUser(t *testing.T) {
	c, sender, heard := connect(t), connect(t), make(notifications, 2)
	c.Attach(heard, nil)
	exec(t, c, "LISTEN news")
	exec(t, sender, "NOTIFY news")
	c.Adopt(&db.Settings{Key: "more memory", Changed: []db.Setting{{Name: "work_mem", Value: "5MB"}}})
	same(t, value(t, c, "SHOW work_mem"), "5MB")
	same(t, len(heard), 1)

	exec(t, sender, "NOTIFY news")
	c.Taint()
	c.Adopt(&db.Settings{})
	exec(t, c, "SELECT 1")
	same(t, len(heard), 1)
}

func TestSettingsComeFromTheURLAndNotTheEnvironment(t *testing.T) {
	const settings = "SELECT concat_ws(' ', current_setting('TimeZone'), current_setting('search_path'))"
	usual := value(t, connect(t), settings)
	t.Setenv("PGTZ", "Asia/Tokyo")
	t.Setenv("PGOPTIONS", "-c search_path=elsewhere")
	same(t, value(t, connect(t), settings), usual)
	url := server.URL(localdb.Database)
	c := dialTo(t, &Dialer{}, db.Target{URL: url + plainText(url) + "&timezone=Asia/Tokyo"})
	same(t, value(t, c, "SHOW TimeZone"), "Asia/Tokyo")
}

func TestCloseUnderTLSDoesNotWaitForAStalledServer(t *testing.T) {
	c := dialTo(t, &Dialer{}, db.Target{URL: server.URL(localdb.Database)})
	c.Start(&db.Query{SQL: "SELECT pg_sleep(10)"})
	c.Flush()
	for _, size := range []int{32 << 20, 1 << 20} { // the second takes up any room that is left
		c.SetDeadline(time.Now().Add(200 * time.Millisecond))
		_, _ = c.socket().Write(make([]byte, size))
	}
	began := time.Now()
	if c.Close(); time.Since(began) >= 5*time.Second {
		t.Error("Close waited for as long as crypto/tls does")
	}
}

func TestTypesHaveTheFirstShardsNumbers(t *testing.T) {
	conns := shards(t, 2, `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN moods AS mood[];
		CREATE TYPE pair AS (a mood, b moods); CREATE TYPE span AS RANGE (subtype = pair); CREATE TABLE faces AS SELECT 'sad'::mood m`)
	const values = `m, ARRAY[m], ARRAY[ROW(m, ARRAY[m])::pair], span(ROW(m, ARRAY[m])::pair, NULL)`
	_, err := conns[0].LoadCatalog()
	check(t, err)
	q := &db.Query{SQL: "SELECT " + values + ", ROW(m, 1) FROM faces", Format: db.Format{Binary: true}, Keep: true}
	var columns [2][]db.Column
	var rows [2]db.Row
	for i, c := range conns {
		reply := c.Start(q)
		columns[i], err = reply.Columns()
		check(t, err)
		rows[i] = readRows(t, reply)[0]
	}
	same(t, columns[1], columns[0])
	same(t, rows[1], rows[0])

	echo := &db.Query{SQL: "SELECT ($1, $2, $3, $4) = (" + values + ") FROM faces"}
	for i, cell := range rows[0][:4] {
		echo.Args = append(echo.Args, db.Value{Data: cell, Type: columns[0][i].Type, Binary: true})
	}
	same(t, string(readRows(t, conns[1].Start(echo))[0][0]), "t")
	described, err := conns[1].Describe("SELECT 1 FROM faces WHERE m = $1", nil)
	check(t, err)
	same(t, described.Params, []db.TypeID{columns[0][0].Type})

	// A type that is not committed yet.
	for _, c := range conns {
		exec(t, c, "BEGIN; CREATE TYPE fresh AS ENUM ('a')")
	}
	_, err = conns[0].LoadCatalog()
	check(t, err)
	described, err = conns[1].Describe("SELECT 'a'::fresh", nil)
	check(t, err)
	same(t, fmt.Sprint(described.Columns[0].Type), value(t, conns[0], "SELECT 'fresh'::regtype::oid"))
}

// Asking would take the later replies off the socket, where Await then waits for them for ever.
func TestSharedQueriesDoNotAskForTypes(t *testing.T) {
	c := shards(t, 2, "CREATE TYPE pg_temp.unlisted AS ENUM ('a')")[1]
	q := &db.Query{SQL: "SELECT 'a'::pg_temp.unlisted", Keep: true, Shared: true}
	first, second := c.Start(q), c.Start(q)
	for _, reply := range []db.Rows{first, second} {
		_, err := db.Each(reply, nil)
		failsWith(t, err, sqlerr.ShardDown)
	}
}
