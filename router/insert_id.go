package router

import (
	"strconv"

	"riffle/internal/ast"
	"riffle/internal/db"
	"riffle/internal/txn"
)

// lendInsertID is the statement that gives a connection the session's LAST_INSERT_ID, in place of another client's.
func (s *session) lendInsertID() string {
	return "DO LAST_INSERT_ID(" + strconv.FormatUint(uint64(s.runner.lastInsertID), 10) + ")"
}

func readInsertID(conn db.Conn) (int64, error) {
	rows, err := db.Strings(conn, "SELECT LAST_INSERT_ID() LIMIT 1")
	if err != nil {
		return 0, err
	}
	id, _ := strconv.ParseUint(rows[0][0], 10, 64)
	return int64(id), nil
}

// sharesInsertID reports whether stored code that the statement sets off may ask for LAST_INSERT_ID.
func (r *run) sharesInsertID() bool { return r.reach.AsksInsertID && r.proxy.traits.SessionNumbers }

// shareInsertID lends a command's code the session's LAST_INSERT_ID. If the code may change it, takeBack follows the reply.
func (r *commandRun) shareInsertID(conn db.Conn, scope txn.Scope) (takeBack func(db.Conn) error, _ error) {
	if !r.proxy.traits.SessionNumbers || len(r.Code.Mentions) == 0 {
		return nil, nil
	} else if r.Kind != ast.Block || scope != txn.Write && r.statement.Verb != "call" {
		conn.Queue(r.lendInsertID())
		return nil, nil
	}
	// It is not queued: after an error, what is read back must be known not to be another client's.
	_, err := db.Exec(conn, r.lendInsertID())
	return func(conn db.Conn) error {
		id, err := readInsertID(conn)
		if err == nil {
			r.runner.lastInsertID = id
		}
		return err
	}, err
}

// watchInsertID comes before a request. The connection's last id may be another client's, so it is replaced.
func (r *run) watchInsertID(conn db.Conn) {
	if r.HidesInsertID && r.firstID == 0 {
		if r.generator = conn; !r.sharesInsertID() {
			conn.Queue("DO LAST_INSERT_ID(0)")
		}
	} else if r.lentInsertID || r.AssignsInsertID && r.firstID == 0 {
		// A reply's id does not show whether the call was reached, and a trigger clears it.
		conn.Queue(r.lendInsertID())
		r.generator, r.lentInsertID = conn, true
	}
}

// askInsertID comes after that request's reply.
func (r *run) askInsertID() error {
	if r.generator == nil {
		return nil
	}
	id, err := readInsertID(r.generator)
	if r.generator = nil; err == nil && r.lentInsertID {
		r.runner.lastInsertID = id
	} else if err == nil && (!r.sharesInsertID() || id != r.runner.lastInsertID) {
		r.firstID = id
	}
	return err
}

// rememberInsertID gives the client the id that one database would have generated, and keeps it for LAST_INSERT_ID().
func (r *run) rememberInsertID() {
	id := &r.outcome.InsertID
	if r.lentInsertID {
		return // askInsertID has it
	} else if r.firstID != 0 && (!r.unsure || *id == uint64(r.firstID)) {
		*id, r.runner.lastInsertID = uint64(r.firstID), r.firstID
	} else if *id != 0 && !r.HidesInsertID && (r.work == nil || r.AssignsInsertID) {
		r.runner.lastInsertID = int64(*id)
	}
}
