package router

import (
	"errors"
	"time"

	"riffle/internal/db"
	"riffle/internal/metrics"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/merge"
	"riffle/sqlrewrite"
)

var (
	mergeTimer  = metrics.NewMergeTimer("merge")
	offsetTimer = metrics.NewMergeTimer("offset")
	finishTimer = metrics.NewMergeTimer("finish")
)

// replan asks for the statement to be run again, from a plan with other options.
type replan struct {
	options sqlrewrite.Options
	// otherwise is the error if there is no such plan.
	otherwise error
}

func (e *replan) Error() string { return e.otherwise.Error() }
func (e *replan) Unwrap() error { return e.otherwise }

// replanAfter returns what to try after a plan with these options has failed, or nil if no other would help.
func replanAfter(err error, options sqlrewrite.Options) *replan {
	if again, asked := errors.AsType[*replan](err); asked {
		return again
	}
	if _, stranded := errors.AsType[*sqlrewrite.Stranded](err); stranded {
		options.Stored = true
		return &replan{options, err}
	}
	return nil
}

// defersJoin reports whether one shard's deep OFFSET is better reached by its keys alone.
func (r *run) defersJoin() bool {
	if r.Read == nil || r.Read.Merge == nil || len(r.Read.Inputs) > 0 || r.CountsRows {
		return false
	}
	m := r.Read.Merge
	if m.Offset == nil || m.Limit == nil || m.Skip != sqlrewrite.SkipSelecting {
		return false
	}
	limit, hasLimit := r.constantBound(m.Limit)
	offset, hasOffset := r.constantBound(m.Offset)
	return hasLimit && hasOffset && limit >= 0 && merge.SelectPays(offset, limit, 1) && r.txn.CanSnapshot()
}

// readAcross runs a query that one shard cannot answer as it is.
func (r *run) readAcross() (db.Rows, error) {
	if err := r.checkDeferredKeys(); err != nil {
		return nil, err
	}
	r.timer, r.began = mergeTimer, time.Now()
	plan := r.planned
	if r.KeysByClock && r.Refusal == nil {
		var err error
		if plan, err = r.withOneClock(); err != nil {
			return nil, err
		}
	}
	for {
		if plan.Refusal != nil {
			return nil, r.explainRefusal(plan.Refusal)
		}
		rows, err := r.runRead(plan)
		again := replanAfter(err, plan.request.Options)
		if again == nil {
			return rows, err
		}
		if again.options == plan.request.Options {
			return nil, again.otherwise
		}
		if err = r.leaveShards(nil); err != nil {
			return nil, err
		}
		r.txn.NoteAttempt()
		if again.options.Isolated && r.Private {
			if err = r.describeTemporary(plan.Read.Temporary); err != nil {
				return nil, err
			}
		}
		if plan, err = r.variant(again.options); err != nil || plan.Refusal != nil {
			return nil, again.otherwise
		}
	}
}

// explainRefusal prefers a shard's error: a statement that is wrong should not be called unsupported.
func (r *run) explainRefusal(refusal error) error {
	if _, err := r.ownColumns(); err != nil {
		return err
	}
	return refusal
}

func (r *run) runRead(plan *planned) (db.Rows, error) {
	read := plan.Read
	if read.Merge == nil && len(read.Inputs) == 0 {
		return nil, sqlerr.New(sqlerr.Internal, "a plan for several shards reads none")
	}
	g, err := r.newGathering(read.Inputs, read.InputCount, plan.request.Options)
	if err != nil {
		return nil, err
	}
	if err := r.resolveRead(read, g); err != nil {
		return nil, err
	}
	if err := r.pass(plan.GatesAcross); err != nil {
		return nil, err
	}
	if err := r.beginRead(read, g); err != nil {
		return nil, err
	}
	if g != nil {
		if err := g.lease(read); err != nil {
			return nil, err
		}
		if err := g.gather(read); err != nil {
			return nil, err
		}
	}
	if read.Merge == nil {
		return g.finish(read)
	}
	if r.top.selects() {
		r.timer = offsetTimer
	}
	return r.top.open()
}

// resolveRead checks a read's values, and finds the types and column names that it needs. g is nil if it has no inputs.
func (r *run) resolveRead(read *sqlrewrite.Read, g *gathering) (err error) {
	if read.Merge != nil {
		if err = r.top.check(r, read.Merge, false); err != nil {
			return err
		}
	}
	if g != nil {
		r.timer = finishTimer
		if r.described, err = r.ownColumns(); err != nil {
			return err
		}
		if err = g.resolve(); err != nil {
			return err
		}
	}
	if read.Merge != nil {
		if err = r.top.resolve(); err == nil && r.top.Renames {
			r.described, err = r.ownColumns()
		}
	}
	return err
}

// beginRead takes the least scope that every part of the read can work in.
func (r *run) beginRead(read *sqlrewrite.Read, g *gathering) error {
	scope, parts := txn.Read, 0
	if read.Merge != nil {
		scope, parts = r.top.scope(), 1
	}
	if g != nil {
		scope, parts = max(scope, g.scope()), parts+len(g.inputs)
	}
	if parts > 1 && r.canSnapshot() && !read.NeedsSession {
		scope = txn.ReadSnapshot // one database would read all the parts at one moment
	} else if r.options.Paused {
		scope = max(scope, txn.ReadSteps)
	}
	r.inSteps = scope != txn.Read || r.txn.InTransaction() || !r.options.Last
	if err := r.begin(scope); err != nil {
		return err
	}
	return r.proxy.budget.Admit(r.use.Cancelled())
}

func (r *run) canSnapshot() bool { return !r.Locks && !r.inWrite() && r.txn.CanSnapshot() }
