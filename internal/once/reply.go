package once

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// MaxReplyBytes bounds a stored reply's rows. Encoded, they fit the smallest packet limit that servers start with.
const MaxReplyBytes = 4 << 20

// cellOverhead is about what the encoding adds to a cell.
const cellOverhead = 4

// Reply is all that a client learns from a statement.
type Reply struct {
	Columns []db.Column `json:"c"`
	Rows    []db.Row    `json:"r,omitempty"`
	Outcome db.Outcome  `json:"o"`
	// Names carries the columns' names while encoded, since JSON would alter those that are not UTF-8.
	Names [][]byte `json:"n,omitempty"`
	// LastInsertID is what the statement left for LAST_INSERT_ID(), or 0.
	LastInsertID int64 `json:"i,omitempty"`
}

// ReadReply reads rows to their end, and closes them.
func ReadReply(rows db.Rows) (reply Reply, err error) {
	reply.Columns, _ = rows.Columns() // Each gives the same error
	size := 0
	reply.Outcome, err = db.Each(rows, func(row db.Row) error {
		if size += db.RowBytes(row) + cellOverhead*(1+len(row)); size > MaxReplyBytes {
			return sqlerr.New(sqlerr.PastLimit, "the reply of a statement with an idempotency key is larger than %d MiB", MaxReplyBytes>>20).
				Because("it would be stored for repeats").WithHint("return fewer columns, or key the transaction with SELECT riffle_once('KEY')")
		}
		reply.Rows = append(reply.Rows, db.CloneRow(row))
		return nil
	})
	return reply, err
}

// usualOutcome is that of most keyed writes. It is not stored, which spares them a statement.
func usualOutcome(verb string) db.Outcome {
	return db.Outcome{Verb: strings.ToUpper(verb), Affected: 1}
}

// Encode gives text that needs no escaping, or "" for the usual reply to a statement with this verb.
func (r Reply) Encode(verb string) (string, error) {
	usual := usualOutcome(verb)
	if r.Outcome.Verb == "" { // the engine sends none
		usual.Verb = ""
	}
	if r.Columns == nil && r.Outcome == usual && r.LastInsertID == 0 {
		return "", nil
	}
	for _, column := range r.Columns {
		r.Names = append(r.Names, []byte(column.Name))
	}
	document, err := json.Marshal(r)
	return base64.StdEncoding.EncodeToString(document), err
}

// DecodeReply undoes Encode.
func DecodeReply(encoded, verb string) (r Reply, err error) {
	if encoded == "" {
		return Reply{Outcome: usualOutcome(verb)}, nil
	}
	document, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		err = json.Unmarshal(document, &r)
	}
	if err != nil {
		return r, sqlerr.New(sqlerr.Internal, "the stored reply of this idempotency key is garbled").Because(err.Error())
	}
	for i := range min(len(r.Names), len(r.Columns)) {
		r.Columns[i].Name = string(r.Names[i])
	}
	return r, nil
}
