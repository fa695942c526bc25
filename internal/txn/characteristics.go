package txn

import (
	"cmp"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// SetTransaction runs SET TRANSACTION.
func (s *Session) SetTransaction(options db.TxOptions, o client.Options) error {
	if err := s.Usable(); err != nil {
		return err
	}
	if !s.m.traits.SetsNextTransaction {
		if s.startBatch(o); s.tx.extent == noTransaction {
			s.warn(sqlerr.NoTransaction, "SET TRANSACTION can only be used in transaction blocks")
			return nil
		}
		return s.change(options)
	}
	if s.tx.extent == explicit && (!s.tx.unasked || len(s.Written()) > 0) {
		return sqlerr.New(sqlerr.InTransaction, "Transaction characteristics can't be changed while a transaction is in progress")
	}
	// A server may have begun none for what drivers send beforehand, such as a look at its catalog.
	_, err := s.Commit(false)
	s.next = overlay(s.next, options)
	return err
}

// change alters the characteristics of the open transaction.
func (s *Session) change(o db.TxOptions) error {
	t := &s.tx
	switch nested := len(t.savepoints) > 0; {
	case o == db.TxOptions{}:
	case !nested && len(t.joined) == 0:
		t.ask(o)
	case !nested && !t.worked:
		return s.restart(o)
	case o.Isolation != db.DefaultIsolation && o.Isolation != t.isolation(), o.ReadOnly == db.Off && t.readOnly(), o.Deferrable != db.Unset:
		return sqlerr.New(sqlerr.InTransaction, "SET TRANSACTION must be called before any query")
	case o.ReadOnly == db.On && !t.readOnly():
		s.setSavepoint(readOnlySavepoint)
	}
	return nil
}

// restart begins the transaction anew. A server allows SET TRANSACTION after SET, but not after the query
// with which the settings were read back.
func (s *Session) restart(o db.TxOptions) error {
	s.undo()
	s.tx.cut = false
	s.tx.ask(o)
	if len(s.tx.preamble) == 0 {
		return nil
	}
	st, err := s.Begin(Read, client.Options{})
	if err != nil {
		return err
	}
	st.For(SessionState)
	st.Effects(catalog.SetsSettings, s.tx.settingNames)
	conn, err := st.Conn(s.AnyShard())
	if err == nil {
		err = exchange([]call{{conn: conn, sql: s.tx.preamble}})
	}
	return st.End(err)
}

// Remember notes a SET statement that has succeeded; see restart.
func (s *Session) Remember(set string) {
	if t := &s.tx; t.changedSettings && !t.worked {
		t.preamble = append(t.preamble, set)
	}
}

func overlay(base, o db.TxOptions) db.TxOptions {
	return db.TxOptions{
		Isolation:  cmp.Or(o.Isolation, base.Isolation),
		ReadOnly:   cmp.Or(o.ReadOnly, base.ReadOnly),
		Deferrable: cmp.Or(o.Deferrable, base.Deferrable),
		Snapshot:   o.Snapshot || base.Snapshot,
	}
}
