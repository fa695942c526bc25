package txn_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"riffle/internal/bug"
	"riffle/internal/cluster/clustertest"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/pool"
)

func TestConvoys(t *testing.T) {
	clustertest.Run(t, []clustertest.Case{
		{Name: "each gets its own reply", Run: withRig(1, ownReplies)},
		{Name: "trouble sends a rider off alone", Run: withRig(1, troubledRiders)},
		{Name: "an error belongs to the leader alone", Run: withRig(1, failedLeader)},
		{Name: "a rider that cannot be sent does not fail the leader", Run: withRig(1, unsendableRider)},
		{Name: "large arguments go alone", Run: withRig(1, largeArguments)},
		{Name: "other settings go apart", Run: withRig(1, settingsApart)},
		{Name: "on Postgres, a convoy behind another is not given its replies", Run: withRig(1, convoyBehind)},
		{Name: "a cancel stops its own client alone", Run: withRig(1, cancelsInConvoy)},
		{Name: "no one waits long for another's lock", Run: withRig(2, slowLeader)},
		{Name: "a panic ends its own client alone", Run: withRig(1, panicInConvoy)},
	})
}

// A queue is lookups on shard 0 that have boarded in order, while all its connections were taken.
type queue struct {
	*rig
	convoys  txn.Convoys
	holders  []session
	sessions []session
	replies  []chan string
}

func (r *rig) queue(poolSize int) *queue {
	q := &queue{rig: r}
	r.pools.SetLimits(pool.Limits{Size: poolSize, Wait: time.Minute})
	for range poolSize {
		holder := r.session()
		holder.begin()
		holder.must(txn.Read, "SELECT 1")
		q.holders = append(q.holders, holder)
	}
	return q
}

func account(id int) string { return fmt.Sprintf("SELECT id, balance FROM accounts WHERE id = %d", id) }

func (q *queue) board(statements ...string) {
	for _, sql := range statements {
		q.boardAs(q.session(), sql)
	}
}

func (q *queue) boardAs(s session, sql string, args ...db.Value) {
	reply := make(chan string, 1)
	q.sessions, q.replies = append(q.sessions, s), append(q.replies, reply)
	go func() { reply <- s.lookUp(&q.convoys, sql, args...) }()
	q.eventually(func() bool { return q.convoys.Forming()+q.convoys.Sent() == len(q.replies) })
}

// lookUp gives the rows or the SQLSTATE, and says if it had to go alone.
func (s session) lookUp(convoys *txn.Convoys, sql string, args ...db.Value) (text string) {
	defer bug.Recover(func(error) {
		s.Discard()
		text = "panic"
	})
	st, err := s.Begin(txn.Read, alone)
	if err != nil {
		return err.Error()
	}
	query := &db.Query{SQL: sql, Args: args, Keep: true}
	reply, err := st.Share(query, convoys)
	if reply == nil && err == nil {
		var conn db.Conn
		if conn, err = st.Conn(0); err == nil {
			text, reply = "alone ", conn.Start(query)
		}
	}
	var rows [][]string
	if err == nil {
		rows, err = db.AllStrings(reply)
	}
	if err = st.End(err); err != nil {
		return text + sqlerr.From(err).SQLState
	}
	return text + fmt.Sprint(rows)
}

func (q *queue) depart() {
	for _, holder := range q.holders {
		q.Must(holder.commit())
	}
}

// expect takes the replies in order. An empty one has been taken already.
func (q *queue) expect(replies ...string) {
	q.Helper()
	for i, want := range replies {
		if want != "" {
			q.equal(<-q.replies[i], want)
		}
	}
	q.eventually(func() bool { return q.lent() == 0 && q.convoys.Forming()+q.convoys.Sent() == 0 })
}

// departIntoLock locks the accounts, and returns once the convoy waits for that.
func (q *queue) departIntoLock() (unlock func()) {
	locker := q.Dial(0, app)
	run := func(sql string) {
		_, err := db.Exec(locker, sql)
		q.Must(err)
	}
	run(q.Pick("BEGIN; LOCK TABLE accounts", "LOCK TABLES accounts WRITE"))
	q.depart()
	waiting := q.Pick("SELECT 1 FROM pg_locks WHERE NOT granted", "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'")
	q.eventually(func() bool { return q.ask(0, waiting) != "[]" })
	return func() { run(q.Pick("COMMIT", "UNLOCK TABLES")) }
}

const failing, itsState = "SELECT (SELECT id FROM accounts) FROM accounts WHERE id = 1", "21000"

func ownReplies(r *rig) {
	q := r.queue(1)
	q.board(account(1), account(9), account(3), account(3), "SELECT '', id FROM accounts WHERE id = 4")
	q.depart()
	q.expect("[[1 100]]", "[]", "[[3 100]]", "[[3 100]]", "[[ 4]]")
}

func troubledRiders(r *rig) {
	r.onBoth(r.Pick(`CREATE FUNCTION noisy() RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''hello''; RETURN 0; END'`, "DO 0"))
	q := r.queue(1)
	q.board(account(1), "SELECT repeat('x', 20000)", "SELECT id FROM accounts WHERE id < 3 ORDER BY id", r.Pick("SELECT noisy()", "SELECT 'x' + 0"),
		account(2), failing, account(3))
	q.depart()
	q.expect("[[1 100]]", "alone [["+strings.Repeat("x", 20000)+"]]", "alone [[1] [2]]", "alone [[0]]", "[[2 100]]", "alone "+itsState, "alone [[3 100]]")
}

func failedLeader(r *rig) {
	q := r.queue(1)
	q.board(failing, account(2))
	q.depart()
	q.expect(itsState, "alone [[2 100]]")
}

func unsendableRider(r *rig) {
	q := r.queue(1)
	q.board(account(1))
	q.boardAs(q.session(), "SELECT '\x00'", db.Value{}) // Postgres takes no NUL, and MySQL no spare argument
	q.board(account(3))
	q.depart()
	q.expect("alone [[1 100]]", "alone "+r.Pick("22021", "HY000"), "alone [[3 100]]")
}

func largeArguments(r *rig) {
	var convoys txn.Convoys
	s := r.session()
	for size, want := range map[int]string{10: "[[10]]", 20000: "alone [[20000]]"} {
		r.equal(s.lookUp(&convoys, r.Pick("SELECT length($1::text)", "SELECT length(?)"), db.Value{Data: bytes.Repeat([]byte("x"), size)}), want)
	}
}

func settingsApart(r *rig) {
	name := r.Pick("extra_float_digits", "div_precision_increment")
	show := r.Pick("SELECT current_setting('"+name+"')", "SELECT @@"+name)
	two, three, alsoTwo := r.session(), r.session(), r.session()
	two.set("SET "+name+" = 2", name)
	three.set("SET "+name+" = 3", name)
	alsoTwo.set("SET "+name+" = 2", name)
	q := r.queue(1)
	for _, s := range []session{two, three, alsoTwo} {
		q.boardAs(s, show)
	}
	q.depart()
	q.expect("[[2]]", "[[3]]", "[[2]]")
}

// Postgres skips the rest of a convoy after an error, and then answers the next.
func convoyBehind(r *rig) {
	if r.Engine != localdb.Postgres {
		return
	}
	for second, replies := range map[string][]string{
		account(2): {"[[1 100]]", "[[2 100]]", "[[3 100]]", "[[4 100]]", "[]"},
		failing:    {"[[1 100]]", "alone " + itsState, "alone [[3 100]]", "alone [[4 100]]", "alone []"},
	} {
		q := r.queue(1)
		q.board(account(1), second, account(3))
		unlock := q.departIntoLock()
		for _, id := range []int{4, 5} {
			q.eventually(func() bool { return q.convoys.Sent() == len(q.replies) })
			q.board(account(id))
		}
		q.eventually(func() bool { return q.convoys.Sent() == len(q.replies) })
		unlock()
		q.expect(replies...)
	}
}

// MySQL reads the earlier replies before it sends a long request.
func cancelsInConvoy(r *rig) {
	for _, padding := range []int{0, 20000} {
		q := r.queue(1)
		q.board(account(1), account(2), account(3)+strings.Repeat(" ", padding))
		unlock := q.departIntoLock()
		q.sessions[1].Cancel()
		r.equal(<-q.replies[1], sqlerr.Cancelled)
		q.sessions[0].Cancel()
		q.eventually(func() bool { return len(q.replies[0]) > 0 })
		r.equal(<-q.replies[0], r.Pick(sqlerr.Cancelled, "70100"))
		unlock()
		q.expect("", "", "alone [[3 100]]")
	}
}

func slowLeader(r *rig) {
	q := r.queue(2)
	q.board(account(1), "SELECT 7")
	unlock := q.departIntoLock()
	q.sessions[1].Age()
	r.equal(<-q.replies[1], "alone [[7]]")
	unlock()
	q.expect("[[1 100]]")
}

// trappedConn panics as it sends one query, and as it reads the reply to another.
type trappedConn struct{ db.Conn }

const unsendable, unreadable = "SELECT 'sent'", "SELECT 'read'"

func (c trappedConn) Start(q *db.Query) db.Rows {
	switch q.SQL {
	case unsendable:
		panic("the test's trap")
	case unreadable:
		return trappedReply{c.Conn.Start(q)}
	}
	return c.Conn.Start(q)
}

type trappedReply struct{ db.Rows }

func (trappedReply) Next() (db.Row, error) { panic("the test's trap") }

func panicInConvoy(r *rig) {
	for trap, replies := range map[string][]string{
		unsendable: {"panic", "alone [[2 100]]", "alone [[sent]]", "alone [[3 100]]"},
		unreadable: {"panic", "[[2 100]]", "alone [[read]]", "alone [[3 100]]"},
	} {
		lease, err := r.pools.Group(app, pool.Main)[0].Get("", nil)
		r.Must(err)
		lease.Conn = trappedConn{lease.Conn}
		lease.Release()
		q := r.queue(1)
		q.board(account(1), account(2), trap, account(3))
		q.depart()
		r.equal(<-q.replies[0], replies[0])
		for _, rider := range q.sessions[1:] {
			rider.Age()
		}
		q.expect(append([]string{""}, replies[1:]...)...)
		r.equal(r.session().lookUp(&q.convoys, account(4)), "[[4 100]]")
	}
}
