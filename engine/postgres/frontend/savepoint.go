package frontend

import (
	"slices"
	"strings"

	"riffle/internal/sqltext"
)

// savepoints follows the transaction's savepoints, since ROLLBACK TO closes the portals that were made after one.
type savepoints struct {
	open []savepoint
	// made counts all that the session has set.
	made uint64
}

type savepoint struct {
	name   string
	serial uint64
}

// savepointName reads the last word of a statement.
func (c *conn) savepointName(text *sqltext.Statement) string {
	p := newParser(text, c.mode())
	if p.atEnd() {
		return ""
	}
	return p.mode.Name(p.textOf(p.tokens[len(p.tokens)-2]))
}

// findSavepoint gives the place of the savepoint that a statement names, or -1.
func (c *conn) findSavepoint(text *sqltext.Statement) int {
	if len(c.savepoints.open) == 0 || text.Verb != "release" && !newParser(text, c.mode()).holds("to") {
		return -1
	}
	name := c.savepointName(text)
	for i, s := range slices.Backward(c.savepoints.open) {
		if s.name == name {
			return i
		}
	}
	return -1
}

// rewindPortals comes before a ROLLBACK, of either kind.
func (c *conn) rewindPortals(text *sqltext.Statement) {
	at := c.findSavepoint(text)
	if at < 0 {
		return
	}
	for p := range c.portals.all {
		if p.savepointsBefore >= c.savepoints.open[at].serial && p != c.running {
			c.dropPortal(p)
		}
	}
}

// followSavepoints comes after a statement has succeeded.
func (c *conn) followSavepoints(text *sqltext.Statement) {
	switch s := &c.savepoints; text.Verb {
	case "savepoint":
		s.made++
		s.open = append(s.open, savepoint{strings.Clone(c.savepointName(text)), s.made})
	case "release":
		s.open = s.open[:max(0, c.findSavepoint(text))]
	case "rollback":
		s.open = s.open[:c.findSavepoint(text)+1]
	case "commit", "end", "abort":
		s.open = nil
	}
}
