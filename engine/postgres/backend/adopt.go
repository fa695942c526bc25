package backend

import (
	"bytes"
	"slices"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
)

// sessionState is what a connection knows of the settings of its server session.
type sessionState struct {
	loginDefaults string

	wanted  *db.Settings
	pending bool // wanted has yet to be compared with adopted

	adopted *db.Settings // nil is the server's defaults
	known   bool         // adopted is true of the server
	// provisional says that settings changed inside a transaction, whose end may change them again.
	provisional bool
	// residue says that settings may be left which adopted does not list. Only the holder of heir may meet them.
	residue bool
	heir    *db.Settings
	tainted bool
	// traces are the custom settings that it has had. A server never forgets one: it reads as '' and no longer as NULL.
	traces []string
	// inherited says that currval and lastval may still hold the values of an earlier user.
	inherited bool
	// trusted says that the request reads only what the present user has drawn.
	trusted bool
	// snapshot says that the transaction has run something which fixes its snapshot.
	snapshot bool

	// A change of settings ends by preparing an empty statement, the guard. Until its outcome is known,
	// every exchange starts by describing the guard, and so fails without running if the change has failed.
	guard       handle
	unconfirmed int
	refusal     []byte
}

func (s *sessionState) disturb() { s.residue, s.heir = true, nil }

func (s *sessionState) leave(name string) {
	if isCustom(name) && name != NotedSettings && !slices.Contains(s.traces, name) {
		s.traces = append(s.traces, strings.Clone(name))
	}
}

// Trace makes a custom setting, which the session has not had, one that it has. It must be inside a transaction.
func (c *Conn) Trace(name string) {
	c.Queue("SELECT pg_catalog.set_config(" + quoteText(name) + ", '', true)")
	c.session.leave(name)
}

// Traces lists the custom settings that the session has had.
func (c *Conn) Traces() []string { return c.session.traces }

func (s *sessionState) ran(verb string) {
	switch verb {
	case "SET", "RESET", "DISCARD ALL":
		s.disturb()
	case "BEGIN", "START TRANSACTION", "SAVEPOINT", "RELEASE", "ROLLBACK", "SHOW", "LOCK TABLE", "SET CONSTRAINTS":
	default:
		s.snapshot = true
	}
}

func (s *sessionState) refused(message []byte) {
	s.refusal, s.known, s.tainted = bytes.Clone(message), false, true
}

func (s *sessionState) rested() {
	s.snapshot = false
	if s.provisional {
		s.provisional, s.known = false, false
	}
}

// txEffect is what a statement does to the open transaction.
type txEffect uint8

const (
	staysInTx txEffect = iota
	commitsTx
	undoesTx
)

func txEffectOf(sql string) txEffect {
	sql = strings.TrimSpace(sql)
	startsWith := func(word string) bool { return len(sql) >= len(word) && strings.EqualFold(sql[:len(word)], word) }
	switch {
	case startsWith("ROLLBACK"), startsWith("ABORT"):
		return undoesTx
	case startsWith("COMMIT"), startsWith("END"), startsWith("PREPARE TRANSACTION"):
		return commitsTx
	}
	return staysInTx
}

// Adopt makes the session's settings those given, before the next request.
func (c *Conn) Adopt(settings *db.Settings) { c.session.wanted, c.session.pending = settings, true }

// Taint has the session wiped before the next Adopt outside a transaction.
func (c *Conn) Taint() { c.session.tainted = true }

// settle sends the change of settings that must come before sql, if any.
func (c *Conn) settle(sql string) {
	s := &c.session
	if s.inherited && c.atRest() && mayReadSequences(sql) && !s.trusted {
		s.inherited = false
		c.discardSequences(sql)
	}
	if !s.pending && !s.provisional {
		return
	}
	effect := staysInTx
	if s.provisional || !c.atRest() {
		effect = txEffectOf(sql)
	}
	if s.pending && (c.atRest() || effect == staysInTx || effect == commitsTx && c.status != wire.TxFailed) {
		c.change(false)
	} else if s.known && keyOf(s.adopted) == keyOf(s.wanted) {
		s.pending = false // or it would bring back what this statement undoes
	}
	if s.provisional && effect != staysInTx {
		s.known = false
	}
}

// DisownDraws comes before a statement that may call currval or lastval without naming them.
func (c *Conn) DisownDraws() {
	if c.session.inherited && c.atRest() {
		c.session.inherited = false
		c.change(true)
	}
}

// change sends the pending settings, if they differ, in an exchange that ends with a new guard.
func (c *Conn) change(discardSequences bool) {
	s, resting := &c.session, c.atRest()
	if s.pending {
		s.pending = false
		if c.queueSettings(resting) {
			s.adopted, s.known, s.provisional = s.wanted, true, s.provisional || !resting
		} else if !discardSequences {
			return
		}
	}
	if discardSequences {
		c.queue("DISCARD SEQUENCES")
	}
	if s.unconfirmed == 0 {
		s.refusal = nil
	}
	c.beginExchange()
	if s.guard != 0 {
		c.discard(wire.Statement, s.guard)
	}
	s.guard = c.newHandle()
	c.submit(wire.AppendEmpty(appendParse(c.net.Out, s.guard, "", nil), wire.Sync), nil)
	s.unconfirmed++
}

// queueSettings reports whether anything had to change.
func (c *Conn) queueSettings(resting bool) bool {
	s := &c.session
	wipe := resting && s.tainted
	reset := !s.known || resting && s.residue && (s.heir == nil || s.heir != s.wanted)
	if !wipe && !reset && keyOf(s.adopted) == keyOf(s.wanted) {
		return false
	}
	have := changedIn(s.adopted)
	switch {
	case wipe:
		c.forgetAll()
		c.queue("DISCARD ALL")
		c.draft.wipes = true
		have, s.tainted, s.residue = nil, false, false
	case reset:
		for _, statement := range resetIdentity {
			c.queue(statement)
		}
		c.queue("RESET ALL")
		have, s.residue = nil, s.residue && !resting
	}
	for _, statement := range transition(have, changedIn(s.wanted), !resting && !s.snapshot) {
		c.queue(statement)
	}
	for _, setting := range changedIn(s.wanted) {
		s.leave(setting.Name)
	}
	return true
}
