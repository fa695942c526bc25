package router

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// shardDraws is what a session knows of the values that its connection to the first shard would recall.
type shardDraws struct {
	// byClient says that the client itself has had the shard draw since it was last outside a transaction,
	// and recent that anything may have.
	byClient, recent bool
	// kept says that the connection may hold a value at all.
	kept bool
	// doubted says that its lastval is right if the last code has drawn, and otherwise older than an id of Riffle's.
	doubted bool
}

// settleDraws comes before a statement outside a transaction. Only a pinned connection keeps its values.
func (s *session) settleDraws() {
	held, _ := s.txn.Holding()
	shard, pinned := &s.runner.generated.shard, slices.ContainsFunc(held, func(h txn.Held) bool { return h.Shard == 0 })
	*shard = shardDraws{kept: shard.kept && pinned, doubted: shard.doubted && pinned}
	s.runner.generated.deferred = nil
}

func (l *lastValues) noteDeferred(code *catalog.SequenceUse) {
	if code.Deferred != nil && !slices.Contains(l.deferred, code.Deferred) {
		l.deferred = append(l.deferred, code.Deferred)
	}
}

// admitDeferred comes before the waiting triggers fire.
func (s *session) admitDeferred() error {
	for _, code := range s.runner.generated.deferred {
		if err := s.admitCommandCode(code); err != nil {
			return err
		}
	}
	return nil
}

// admitCommit is admitDeferred for a commit, which ends the transaction even if it fails.
func (s *session) admitCommit() (err error) {
	if s.runner.generated.deferred != nil && s.txn.InTransaction() && s.txn.Usable() == nil {
		if err = s.admitDeferred(); err != nil {
			s.txn.Rollback(false)
		}
	}
	s.runner.generated.deferred = nil
	return err
}

// yieldToCode forgets the values of which code may have left later ones on the shard.
func (l *lastValues) yieldToCode(code *catalog.SequenceUse) {
	l.forgetDraws()
	l.bySequence = slices.DeleteFunc(l.bySequence, func(last lastValue) bool {
		return code.Named(last.sequence) || slices.Contains(code.Names, catalog.AnySequence)
	})
	l.doubtLatest()
}

// doubtLatest leaves lastval to the shard, which may or may not have drawn since.
func (l *lastValues) doubtLatest() {
	l.shard.doubted = l.shard.doubted || l.latest != 0 && l.shard.kept
	l.latest, l.shard.kept, l.shard.recent = 0, true, true
}

// missedBy reports whether code may ask for a value that Riffle holds in the shard's place.
func (l *lastValues) missedBy(code *catalog.SequenceUse) bool {
	if code.AsksLast && (l.latest != 0 || l.shard.doubted) {
		return true
	}
	return code.AsksCurrent && (l.latest != 0 && slices.Contains(code.Names, catalog.AnySequence) ||
		slices.ContainsFunc(l.bySequence, func(last lastValue) bool { return !last.fromShard && code.Named(last.sequence) }))
}

// admitCode keeps code from recalling a value that is older than an id of Riffle's. Code that may mean a draw of its own runs,
// with nothing older to find, unless that would take away what the client has drawn.
func (s *session) admitCode(code *catalog.SequenceUse, mayMeanOwn bool) error {
	switch l := &s.runner.generated; {
	case !l.missedBy(code):
		return nil
	case l.shard.byClient || !mayMeanOwn:
		return sqlerr.Refuse("cannot run a function or trigger that calls currval or lastval after this session's INSERT", "Riffle holds that id, and no shard knows it",
			"call currval or lastval in the statement, and pass the result to the function")
	case l.shard.kept:
		l.shard = shardDraws{}
		return s.onShard(0, txn.SessionState, s.proxy.engine.ForgetDrawn)
	}
	return nil
}

// checkRecall refuses a statement whose lastval or currval would miss an id that Riffle has generated.
func (r *run) checkRecall() error {
	code := &r.reach.Sequences
	r.runner.generated.noteDeferred(code)
	if r.RecallsAfterCode && code.Draws && r.runner.generated.missedBy(&catalog.SequenceUse{
		AsksLast: r.asks(sqlrewrite.LastValue), AsksCurrent: r.asks(sqlrewrite.CurrentValue), Names: code.Names,
	}) {
		return sqlerr.Refuse("cannot give currval or lastval beside a function that draws from a sequence",
			"Riffle could not tell whether its own id or the function's value is the later", "call them in separate statements")
	} else if r.runner.generated.shard.doubted && !r.surelyDraws() && r.asks(sqlrewrite.LastValue) {
		return sqlerr.Refuse("cannot tell what lastval is", "a function or trigger may or may not have drawn from a sequence since Riffle generated an id",
			"use currval, or RETURNING")
	} else if !code.AsksLast && !code.AsksCurrent {
		return nil
	}
	return r.admitCode(code, !r.RecallsInCode || code.Draws || r.Draws != 0 || r.Write != nil)
}

func (r *run) asks(function string) bool {
	return slices.ContainsFunc(r.Console, func(use sqlrewrite.ConsoleUse) bool { return use.Name == function })
}

// admitCommandCode comes before the code that a command runs.
func (s *session) admitCommandCode(code *catalog.SequenceUse) error {
	s.runner.generated.noteDeferred(code)
	if err := s.admitCode(code, code.Draws); err != nil || !code.Draws {
		return err
	}
	s.runner.generated.yieldToCode(code)
	return nil
}

// admitOwnCode is admitCommandCode for a block, a call or the query that fills a new table.
func (r *commandRun) admitOwnCode() error {
	if r.Verb == "DISCARD SEQUENCES" {
		r.runner.generated = lastValues{deferred: r.runner.generated.deferred}
	} else if r.Verb == "SET CONSTRAINTS" && r.hasWord("immediate") {
		return r.admitDeferred()
	}
	if len(r.Code.Mentions) == 0 || r.Import != nil || r.Pins && r.statement.Verb == "create" {
		return nil
	}
	schema, err := r.schema()
	if err != nil {
		return err
	}
	code := schema.Catalog.SequenceUse(r.Code)
	return r.admitCommandCode(&code)
}

func refuseOwnRecall() error {
	return sqlerr.Refuse("cannot give currval or lastval the id that this INSERT draws", "Riffle works out a row's other values before its id",
		"write INSERT … SELECT nextval(…), currval(…) with the id column named, or for an earlier INSERT's id, call currval with that table's sequence")
}
