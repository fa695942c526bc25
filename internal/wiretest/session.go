package wiretest

import (
	"io"
	"slices"
	"strings"
	"testing"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Session is a client.Session, and the client.Host of it. It gives every query three rows of text, and counts what is held.
type Session struct {
	Files client.Files

	t        *testing.T
	settings db.Settings
	status   client.Status
	meter    Meter
	open     int
}

// NewSession returns a session whose statements are read in this mode.
func NewSession(t *testing.T, mode sqltext.Mode) *Session {
	return &Session{t: t, settings: db.Settings{Mode: mode}}
}

// CheckReleased fails the test if a reply is still open, or memory still charged.
func (s *Session) CheckReleased() {
	if s.open != 0 || s.meter.Used != 0 {
		s.t.Fatalf("%d replies are open, and %d bytes charged", s.open, s.meter.Used)
	}
}

// Run implements client.Session. A statement that is not ASCII fails.
func (s *Session) Run(st *sqltext.Statement, o client.Options) (db.Rows, error) {
	switch {
	case slices.Contains([]string{"commit", "end", "rollback", "abort"}, st.Verb):
		s.status = client.Idle
	case s.status == client.Failed || strings.ContainsFunc(st.SQL, func(r rune) bool { return r > '~' }):
		return nil, sqlerr.New(sqlerr.Syntax, "the statement failed")
	case st.Verb == "begin":
		s.status = client.InTransaction
	case st.Verb == "copy" || st.Verb == "load":
		if err := s.receive(); err != nil {
			return nil, err
		}
	}
	r := &reply{Static: db.Static{Head: slices.Clone(describe(st).Columns), End: db.Outcome{Verb: "SELECT"}}, session: s}
	for i := range r.Head {
		r.Head[i].Binary = o.Format.IsBinary(i)
	}
	if r.Head != nil {
		r.Left = slices.Repeat([]db.Row{slices.Repeat(db.Row{[]byte("1")}, len(r.Head))}, 3)
	}
	s.open++
	return r, nil
}

func (s *Session) receive() error {
	file, err := s.Files.Receive(db.Transfer{Columns: 1, File: "rows"})
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // a client that is lost shows in the next read
	_, err = io.Copy(io.Discard, file)
	return err
}

// describe gives a query a column for each item of its list, since frontends write queries of their own and count on that.
func describe(st *sqltext.Statement) db.Description {
	d := db.Description{Params: make([]db.TypeID, st.Params), OnlyReads: st.Verb == "select"}
	if !d.OnlyReads && st.Verb != "values" {
		return d
	}
	columns, depth := 1, 0
	for _, c := range st.Shape {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			columns++
		}
	}
	d.Columns = slices.Repeat([]db.Column{{Name: "a"}}, columns)
	return d
}

type reply struct {
	db.Static
	session *Session
	closed  bool
}

func (r *reply) Next() (db.Row, error) {
	if r.closed {
		r.session.t.Fatal("a reply was read after its Close")
	}
	return r.Static.Next()
}

func (r *reply) Close() error {
	if r.closed {
		r.session.t.Fatal("a reply was closed twice")
	}
	r.closed = true
	r.session.open--
	return nil
}

type prepared struct {
	session   *Session
	statement *sqltext.Statement
}

func (p prepared) Description() db.Description { return describe(p.statement) }

func (p prepared) Run(_ []db.Value, o client.Options) (db.Rows, error) {
	return p.session.Run(p.statement, o)
}

// Prepare implements client.Session.
func (s *Session) Prepare(st *sqltext.Statement, _ []db.TypeID) (client.Prepared, error) {
	return prepared{s, st}, nil
}

// Fail implements client.Session.
func (s *Session) Fail(error) {
	if s.status == client.InTransaction {
		s.status = client.Failed
	}
}

// Status implements client.Session.
func (s *Session) Status() client.Status { return s.status }

// Settings implements client.Session.
func (s *Session) Settings() *db.Settings { return &s.settings }

// Sync implements client.Session.
func (*Session) Sync() error { return nil }

// Autocommit implements client.Session.
func (*Session) Autocommit() bool { return true }

// Watch implements client.Session.
func (*Session) Watch() (stop func()) { return nil }

// LendsCursors implements client.Session.
func (*Session) LendsCursors() bool { return false }

// Listening implements client.Session.
func (*Session) Listening() bool { return false }

// Reset implements client.Session.
func (*Session) Reset() error { return nil }

// Cancel implements client.Session.
func (*Session) Cancel() {}

// Close implements client.Session.
func (*Session) Close() {}
