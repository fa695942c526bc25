package feed

import (
	"slices"
	"strconv"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// authorize finds the tables that the session may read. It runs after the logs' ends are fixed and before their eras
// are read, so that a grant on one table never admits the changes of another of its name.
func (r *reader) authorize() error {
	schema, err := r.feed.cluster.Schema()
	if err != nil {
		return err
	}
	access, err := r.access(schema, r.view.Tables)
	if err != nil {
		return err
	}
	if r.direct, r.labels = false, nil; access.Owner && access.Part == nil {
		r.direct = r.SeesLatest
		return nil
	}
	if i := slices.IndexFunc(access.Part, r.asksFor); i >= 0 {
		return sqlerr.Refuse("cannot list the changes of "+access.Part[i], "this login may read only some of its rows or columns, and the feed holds them all",
			"name the other tables with table_name IN (…), or use a login that may read the whole table")
	}
	r.labels = slices.DeleteFunc(append([]string{}, access.Whole...), func(label string) bool { return !r.asksFor(label) })
	if r.loose {
		return r.noteEras()
	}
	return nil
}

func (r *reader) access(schema *shardmap.Schema, tables []db.FedTable) (access db.FeedAccess, err error) {
	err = r.Client.OnShards([]int{0}, func(conns []db.Conn) (err error) {
		access, err = r.feed.engine.FeedAccess(conns[0], schema.Catalog, tables, r.IsAdmin)
		return err
	})
	return access, err
}

// asksFor is false for a table that the query's conditions plainly leave out.
func (r *reader) asksFor(label string) bool {
	return r.query.tables == nil || slices.ContainsFunc(r.query.tables, func(c *constant) bool { return string(c.value(r.Values).Bytes) == label })
}

// eras has those of the present tables on one shard, by label. A table's heirs have their own.
type eras map[string][]int64

func (f *Feed) readEras(admin db.Conn) (eras, error) {
	rows, err := db.Strings(admin, "SELECT DISTINCT label, era FROM "+f.objects.Seals)
	found := eras{}
	for _, row := range rows {
		era, _ := strconv.ParseInt(row[1], 10, 64)
		found[row[0]] = append(found[row[0]], era)
	}
	return found, err
}

// noteEras tells each stream which tables were there when the reader began.
func (r *reader) noteEras() error {
	return r.Client.Interruptibly(func(cancelled <-chan struct{}) error {
		return r.feed.onShards(func(s *shard) error {
			return r.feed.cluster.AdminUnless(cancelled, s.index, func(admin db.Conn) error {
				present, err := r.feed.readEras(admin)
				for _, label := range r.labels {
					r.streams[s.index].era = slices.Max(append(present[label], r.streams[s.index].era))
				}
				return err
			})
		})
	})
}

// mayRead decides on one change. Who could read a table that has been dropped is no longer known. A reader that began
// with its successor is not owed its changes; one that began earlier may be, so they are not passed over in silence.
func (r *reader) mayRead(s *stream, present eras, label string, era int64) (bool, error) {
	switch own := present[label]; {
	case r.labels == nil:
		return true, nil
	case !slices.Contains(r.labels, label):
		return false, nil
	case slices.Contains(own, era):
		return true, nil
	case own != nil && slices.Min(own) <= s.era && era < s.era:
		return false, nil
	}
	return false, sqlerr.New(sqlerr.Expired, "the feed has changes after this cursor from an earlier table named %s", label).
		Because("it has been dropped, and this login's grants are on the present one").WithHint(startAgain)
}
