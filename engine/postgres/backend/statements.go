package backend

import (
	"container/list"
	"regexp"
	"slices"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// The bounds of a connection's caches.
const (
	maxStatements     = 256
	maxStatementBytes = 1 << 20
	maxHeadings       = 128
	maxFormats        = 4
)

// statement is a statement that is kept prepared on the server.
type statement struct {
	key    statementKey
	params []db.TypeID
	name   handle
	use    *list.Element // nil once forgotten

	ready    bool       // the server has parsed and described it
	headings []*heading // one for each format that it was run in
}

type statementKey struct {
	sql   string
	epoch uint64
}

// statementCache drops the least recently used statement first. Each drop must be told to the server, in order.
type statementCache struct {
	byKey map[statementKey][]*statement // one for each list of parameter types
	byUse list.List
	bytes int
	// latest is the last that was found, which spares a repeat the search.
	latest *statement
}

// keep finds q's statement, or adds one for the caller to parse. It returns nil if q must go unnamed this time.
func (c *Conn) keep(q *db.Query, params []db.TypeID) *statement {
	cache, key := &c.statements, statementKey{q.SQL, q.Epoch}
	if st := cache.latest; st != nil && st.use != nil && st.key == key && slices.Equal(st.params, params) {
		return st
	}
	for _, st := range cache.byKey[key] {
		if slices.Equal(st.params, params) {
			if !st.ready {
				return nil
			}
			cache.byUse.MoveToFront(st.use)
			cache.latest = st
			return st
		}
	}
	if len(q.SQL) > maxStatementBytes/4 || c.freezesClock(q.SQL) {
		return nil
	}
	for cache.byUse.Len() >= maxStatements || cache.bytes+len(q.SQL) > maxStatementBytes {
		c.forget(cache.byUse.Back().Value.(*statement))
	}
	if cache.byKey == nil {
		cache.byKey = map[statementKey][]*statement{}
	}
	st := &statement{key: statementKey{strings.Clone(q.SQL), q.Epoch}, params: slices.Clone(params), name: c.newHandle()}
	st.use, cache.latest = cache.byUse.PushFront(st), nil
	cache.byKey[st.key] = append(cache.byKey[st.key], st)
	cache.bytes += len(q.SQL)
	return st
}

var clockWord = regexp.MustCompile(`(?i)[^a-z](now|today|tomorrow|yesterday)[^a-z]`)

// freezesClock reports whether sql has a string such as 'today', which a server turns into a time once, when it parses.
func (c *Conn) freezesClock(sql string) bool {
	if !strings.ContainsAny(sql, "'$") {
		return false
	}
	var mode sqltext.Mode
	if c.session.wanted != nil {
		mode = c.session.wanted.Mode
	}
	for lexer := sqltext.NewLexer(sql, mode); ; {
		token, err := lexer.Next()
		if err != nil || token.Kind == sqltext.End {
			return false
		}
		if token.Kind >= sqltext.String && clockWord.MatchString(sql[token.Start:token.End]) {
			return true
		}
	}
}

func (c *Conn) forget(st *statement) {
	cache := &c.statements
	if st.use == nil {
		return
	}
	cache.byUse.Remove(st.use)
	st.use = nil
	cache.bytes -= len(st.key.sql)
	cache.byKey[st.key] = slices.DeleteFunc(cache.byKey[st.key], func(other *statement) bool { return other == st })
	if len(cache.byKey[st.key]) == 0 {
		delete(cache.byKey, st.key)
	}
	c.discard(wire.Statement, st.name)
}

func (c *Conn) forgetAll() {
	for c.statements.byUse.Len() > 0 {
		c.forget(c.statements.byUse.Back().Value.(*statement))
	}
}
