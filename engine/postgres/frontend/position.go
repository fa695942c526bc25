package frontend

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"riffle/engine/postgres/wire"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// source is a statement in the text that the client sent.
type source struct {
	message string // the whole text
	before  string // the earlier statements of its message
	sql     string
	among   bool // its message has other statements
}

func (c *conn) appendError(dst []byte, kind byte, severity string, e *sqlerr.Error) []byte {
	if e.Raw == nil {
		return wire.AppendError(dst, kind, severity, e)
	}
	start, position := len(dst), ""
	if c.source.sql != "" {
		position = c.source.position(e, c.mode().Encoding)
	}
	dst = wire.AppendWithPosition(dst, e.Raw, position)
	dst[start] = kind
	return dst
}

// position turns a place in the text that a shard was sent into one in the client's text, or gives "" if it has none.
// Positions count characters, from 1.
func (s source) position(e *sqlerr.Error, encoding sqltext.Encoding) string {
	position, err := strconv.Atoi(wire.Field(e.Raw, wire.FieldPosition))
	if err != nil || e.Statement == "" {
		return ""
	}
	if s.before == "" && e.Statement == s.sql {
		return strconv.Itoa(position)
	} else if encoding != sqltext.UTF8 && !sqltext.IsASCII(s.before+s.sql) {
		return "" // its characters cannot be counted here
	}
	at := 0
	for ; position > 1 && at < len(e.Statement); position-- {
		_, width := utf8.DecodeRuneInString(e.Statement[at:])
		at += width
	}
	if at = locate(e.Statement, at, s.sql); at < 0 {
		return ""
	}
	return strconv.Itoa(1 + utf8.RuneCountInString(s.before) + utf8.RuneCountInString(s.sql[:at]))
}

// locate finds the offset in original that matches offset at in its rewritten form, or returns -1.
func locate(rewritten string, at int, original string) int {
	head, tail := rewritten[:at], rewritten[at:]
	word := tail
	if end := strings.IndexAny(tail, " \t\r\n,()"); end >= 0 {
		word = tail[:max(end, 1)]
	}
	switch {
	case strings.HasPrefix(original, head+word):
		return at
	case strings.HasSuffix(original, tail):
		return len(original) - len(tail)
	case strings.Count(original, word) == 1:
		return strings.Index(original, word)
	}
	return -1
}
