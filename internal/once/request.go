package once

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"strconv"

	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Request is the fingerprint of what a key was spent on.
type Request string

// Transaction is the request of a key that covers a whole transaction.
const Transaction Request = "transaction"

// Decoder reads parameters.
type Decoder interface {
	Scalar(db.Value) db.Scalar
}

// Fingerprint covers a statement's text, its values, its role, its schemas and the settings that its policies read. It leaves out the comments,
// and is the same whether a value that Riffle can read is written out or bound, as text or in binary.
func Fingerprint(st *sqltext.Statement, args []db.Value, settings *db.Settings, ofPolicies []db.Setting, decoder Decoder) Request {
	f := fingerprint{Hash: sha256.New()}
	f.add('r', []byte(settings.Role))
	for _, schema := range settings.SearchPath {
		f.add('s', []byte(schema))
	}
	for _, setting := range ofPolicies {
		f.add('p', []byte(setting.Name+"="+setting.Value))
	}
	for text, ref := range sqltext.Pieces(string(st.Shape)) {
		switch f.add('t', []byte(text)); {
		case ref.IsLiteral():
			f.addLiteral(st.Literals[ref.Index], settings.Mode)
		case ref.Kind == sqltext.Param && ref.Index < len(args):
			f.addParam(args[ref.Index], decoder.Scalar(args[ref.Index]))
		}
	}
	return Request(shorten(f.Sum(nil)))
}

type fingerprint struct {
	hash.Hash
	head []byte
}

func (f *fingerprint) add(tag byte, data []byte) {
	f.head = binary.AppendUvarint(append(f.head[:0], tag), uint64(len(data)))
	f.Write(f.head)
	f.Write(data)
}

func (f *fingerprint) addLiteral(literal sqltext.Literal, mode sqltext.Mode) {
	if literal.Kind == sqltext.String {
		if value, ok := mode.DecodeString(literal.Text); ok {
			f.add('v', []byte(value))
			return
		}
	}
	if literal.Kind == sqltext.String || literal.Kind == sqltext.Exotic {
		f.add('x', []byte(literal.Text))
	} else {
		f.add('v', []byte(literal.Text))
	}
}

func (f *fingerprint) addParam(v db.Value, decoded db.Scalar) {
	switch {
	case v.Data == nil:
		f.add('n', nil)
	case decoded.Kind == db.Integer:
		f.add('v', strconv.AppendInt(nil, decoded.Int, 10))
	case decoded.Kind == db.Text, !v.Binary:
		f.add('v', v.Data)
	default:
		f.add('b', binary.AppendUvarint(nil, uint64(v.Type)))
		f.add('b', v.Data)
	}
}
