package frontend

import (
	"riffle/engine/postgres/grammar"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// checkSyntax finds a syntax error anywhere in a message of several statements. The server runs none of such a message.
func (c *conn) checkSyntax(text string) error {
	var scanner sqltext.Scanner
	for scanner.Reset(text); ; {
		st, err := scanner.Next(c.mode())
		if st == nil || err != nil {
			return err
		} else if grammar.Accepts(st, c.mode()) {
			continue
		}
		// The shards' grammar may be newer, so they have the last word.
		if _, err := c.session.Prepare(st.Clone(), nil); sqlerr.Is(err, sqlerr.Syntax) {
			return err
		}
	}
}
