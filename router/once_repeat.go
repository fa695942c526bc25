package router

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"riffle/internal/db"
	"riffle/internal/once"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// replay gives the reply that is stored for a key which a claim has found spent.
func (k *keyedRun) replay() (reply once.Reply, again bool, err error) {
	record, err := k.findKey(k.key)
	if err != nil {
		return reply, false, err
	} else if record != nil {
		k.txn.AdoptCommit()
	} else if record = k.pendingKeys.records[k.key.ID]; record == nil {
		// If it has expired since the claim, the next claim gets it.
		return reply, true, sqlerr.Refuse("cannot repeat a statement whose idempotency key this transaction has spent",
			"its reply is not at hand until the commit", "commit first")
	}
	if record.Request != k.request && record.Request != k.unbound {
		return reply, false, misusedKey()
	}
	if reply, err = once.DecodeReply(record.Reply, k.statement.Verb); err != nil {
		return reply, false, err
	}
	repeatedKeys.Inc()
	if k.runner.rowCount = reply.Outcome.Affected; reply.Columns != nil {
		k.runner.rowCount, k.runner.foundRows = -1, int64(len(reply.Rows))
	}
	if reply.LastInsertID != 0 {
		k.runner.lastInsertID = reply.LastInsertID
	}
	return reply, false, k.reformat(&reply)
}

func (s *session) findKey(key once.Key) (record *once.Record, err error) {
	err = s.txn.Cancellably(func(cancelled <-chan struct{}) (err error) {
		record, err = s.proxy.keys.Find(cancelled, key)
		return err
	})
	return record, err
}

func misusedKey() error {
	misusedKeys.Inc()
	return sqlerr.New(invalidArgument, "the idempotency key was already used for another request").
		WithHint("repeat that request with the same text, values, role and tenant, or use a new key")
}

// reformat has a shard turn stored cells into the format that the repeat asks for. Some drivers switch between tries.
func (k *keyedRun) reformat(reply *once.Reply) error {
	traits := k.proxy.traits
	q := db.Query{Format: k.options.Format}
	var placeholders []string
	differs := false
	for i, column := range reply.Columns {
		if k.prepared != nil && traits.MixedFormats && !slices.EqualFunc(k.prepared.description.Columns, reply.Columns, sameType) {
			return sqlerr.New(invalidArgument, "the idempotency key was used before the statement's columns changed").
				Because("that run has taken effect, but its reply no longer fits")
		}
		// Without MixedFormats, a client that asks for binary can be sent text.
		differs = differs || column.Binary != q.Format.IsBinary(i) && (traits.MixedFormats || column.Binary)
		q.Args, placeholders = append(q.Args, db.Value{Type: column.Type, Binary: column.Binary}), append(placeholders, placeholder(traits, i))
	}
	if !differs {
		return nil
	}
	for i := range reply.Columns {
		reply.Columns[i].Binary = q.Format.IsBinary(i)
	}
	q.SQL = "SELECT " + strings.Join(placeholders, ", ") + " LIMIT 1"
	return k.onShard(k.key.Shard, txn.SessionState, func(conn db.Conn) error {
		for i, row := range reply.Rows {
			for j, cell := range row {
				q.Args[j].Data = cell
			}
			if _, err := db.Each(conn.Start(&q), func(row db.Row) error { reply.Rows[i] = db.CloneRow(row); return nil }); err != nil {
				return err
			}
		}
		return nil
	})
}

func sameType(a, b db.Column) bool { return a.Type == b.Type }

func placeholder(traits db.Traits, index int) string {
	if traits.NumberedParams {
		return "$" + strconv.Itoa(index+1)
	}
	return "?"
}

func init() {
	// It has no consoleFunction, since run.open passes it to spendKey.
	console.Functions[sqltext.OnceWord] = sqlrewrite.ConsoleFunction{
		Usage: sqltext.OnceWord + "('KEY')", Args: []sqlrewrite.Cast{sqlrewrite.AsText}, Result: sqlrewrite.AsBoolean, Acts: true,
	}
}

// callsOnce reports whether the statement is SELECT riffle_once(key).
func (r *run) callsOnce() bool { return len(r.Console) == 1 && r.Console[0].Name == sqltext.OnceWord }

// spendKey answers SELECT riffle_once(key), in the one round trip of the claim.
func (r *run) spendKey() (db.Rows, error) {
	if r.options.Last && !r.txn.InTransaction() {
		return nil, sqlerr.Refuse("riffle_once can only be used in a transaction", "the key would be spent before the work is done",
			"send BEGIN first, or put /* riffle_once='KEY' */ before a single statement")
	}
	text, err := keyText(r.values.Scalar(r.Console[0].Args[0]))
	if err != nil {
		return nil, err
	}
	key, err := r.proxy.keys.Key(r.hello.User, text)
	if err != nil {
		return nil, err
	}
	columns, err := r.ownColumns()
	if err != nil {
		return nil, err
	}
	fresh, err := r.claimKey(key, once.Transaction)
	if err != nil {
		return nil, err
	}
	answer := int64(1)
	if fresh {
		delete(r.pendingKeys.records, key.ID)
	} else {
		record, err := r.findKey(key)
		if err != nil {
			return nil, err
		} else if record = cmp.Or(record, r.pendingKeys.records[key.ID]); record != nil && record.Request != once.Transaction {
			return nil, misusedKey()
		}
		answer = 0
		repeatedKeys.Inc()
		r.txn.AdoptCommit()
	}
	column := columns[0]
	column.Binary = r.options.Format.IsBinary(0)
	return &db.Static{
		Head: []db.Column{column}, Left: []db.Row{{r.proxy.engine.AppendInteger(nil, answer, column)}},
		End: db.Outcome{Verb: "SELECT", Affected: 1},
	}, nil
}

// keyText spells a key as a comment would.
func keyText(v db.Scalar) (string, error) {
	switch {
	case v.Kind == db.Integer:
		return strconv.FormatInt(v.Int, 10), nil
	case v.Kind == db.UUID:
		return fmt.Sprintf("%x-%x-%x-%x-%x", v.Bytes[:4], v.Bytes[4:6], v.Bytes[6:8], v.Bytes[8:10], v.Bytes[10:]), nil
	case v.Kind == db.Text && len(v.Bytes) > 0:
		return string(v.Bytes), nil
	}
	return "", sqlerr.New(invalidArgument, "the idempotency key is NULL, empty or of a type that Riffle does not read").
		WithHint("pass riffle_once text, an integer or a uuid")
}
