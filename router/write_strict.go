package router

import "riffle/internal/db"

// strictWrite is the kind of write that the run's queries read for, if their warnings may have to fail it.
func (r *run) strictWrite() db.StrictWrite {
	for r.parent != nil {
		r = r.parent
	}
	switch w := r.work; {
	case w == nil || !r.Settings().Strict, w.Rows != nil && w.Rows.Ignores, w.Change != nil && w.Change.Ignores:
		return db.NotStrict
	case w.Change != nil && w.Change.Deletes:
		return db.StrictDelete
	}
	return db.StrictStore
}
