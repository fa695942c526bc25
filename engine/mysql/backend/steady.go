package backend

import (
	"slices"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	// maxSteady bounds the statements that a connection keeps for clients that did not ask for it.
	maxSteady = 32
	// admitEvery is how seldom a full cache takes a newcomer, so that many statements in turn do not each pay for a prepare.
	admitEvery = 16
)

// steadyStatement finds or prepares a statement for a query that wants text, which spares the server its parsing.
// It returns nil if the query should travel as text.
func (c *Conn) steadyStatement(q *db.Query) (st *statement, err error) {
	if !q.Keep || !q.Steady || len(q.SQL) > maxStatementSize || slices.ContainsFunc(q.Args, isVerbatim) {
		return nil, nil
	}
	// All settings count, since a plain query is read anew under each.
	key := statementKey{sql: q.SQL, epoch: q.Epoch, plan: keyOf(c.adopted)}
	if st = c.steady[key]; st == nil {
		if c.clock++; len(c.steady) >= maxSteady && c.clock%admitEvery != 0 {
			return nil, nil
		}
		if st, err = c.prepareSteady(q.SQL); err != nil {
			return nil, err
		}
		c.keep(&c.steady, maxSteady, key, st)
	}
	st.used = c.clock
	if st.plain {
		return nil, nil
	}
	return st, nil
}

func (c *Conn) prepareSteady(sql string) (*statement, error) {
	if hasWideDigits(valuesOf(c.adopted)[charsetResults]) {
		return &statement{plain: true}, nil
	}
	if err := c.awaitQueued(); err != nil {
		return nil, err
	}
	st, columns, err := c.prepareOnce(sql)
	switch {
	case err != nil && (strings.HasPrefix(sqlerr.From(err).SQLState, "42") || sqlerr.From(err).Code == proto.ER_UNSUPPORTED_PS):
		// The server is out of statements, or the text is at fault, and then the error should quote the client's own.
		return &statement{plain: true}, nil
	case err == nil && !wire.NewSpeller(columns).Portable:
		c.closeStatement(st)
		return &statement{plain: true}, nil
	}
	return st, err
}

// hasWideDigits reports whether a character set, given as a setting's value, differs from ASCII even in its digits.
func hasWideDigits(charset string) bool {
	return strings.Contains(charset, "utf16") || strings.Contains(charset, "utf32") || strings.Contains(charset, "ucs2")
}
