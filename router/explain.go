package router

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// An explanation is one run of EXPLAIN.
type explanation struct {
	*session
	*ast.Command
	inner   *sqltext.Statement
	args    []db.Value
	options client.Options
	lines   []string
}

func (s *session) explain(cmd *ast.Command, args []db.Value, o client.Options) (db.Rows, error) {
	inner, err := s.explained(cmd)
	if err != nil {
		return nil, err
	}
	x := &explanation{session: s, Command: cmd, inner: inner, args: args, options: client.Options{Last: o.Last}}
	if cmd.Structured {
		x.options.Format = o.Format
	}
	types := make([]db.TypeID, len(args))
	for i, arg := range args {
		types[i] = arg.Type
	}
	// Describing both parts finds a shard's own complaints about them.
	description, prepared, err := s.describeExplanation(cmd, inner, types)
	if err != nil {
		return nil, err
	}
	if len(args) < inner.Params {
		return nil, errMissingParam(len(args))
	}
	var fromShard *db.Static
	if query, planned := prepared.(*preparedQuery); planned {
		fromShard, err = x.query(query)
	} else {
		fromShard, err = x.block()
	}
	if err != nil || cmd.Structured {
		return fromShard, err
	}
	reply := &db.Static{Head: description.Columns}
	if s.proxy.traits.MixedFormats {
		reply.Head[0].Binary = o.Format.IsBinary(0) // text is the same in both formats
	}
	for _, line := range append(x.lines, describeShardPlan(fromShard)...) {
		reply.Left = append(reply.Left, db.Row{[]byte(line)})
	}
	reply.End = db.Outcome{Verb: "EXPLAIN", Affected: int64(len(reply.Left))}
	return reply, nil
}

func (s *session) explained(cmd *ast.Command) (*sqltext.Statement, error) {
	inner, err := sqltext.Scan(cmd.Inner, s.Settings().Mode)
	if err == nil && inner == nil {
		err = sqlerr.New(sqlerr.Syntax, "EXPLAIN needs a statement")
	}
	return inner, err
}

func (s *session) describeExplain(cmd *ast.Command, params []db.TypeID) (db.Description, error) {
	inner, err := s.explained(cmd)
	if err != nil {
		return db.Description{}, err
	}
	description, _, err := s.describeExplanation(cmd, inner, params)
	return description, err
}

// describeExplanation takes the parameters from the inner statement, which a shard may not understand as it is written.
func (s *session) describeExplanation(cmd *ast.Command, inner *sqltext.Statement, params []db.TypeID) (d db.Description, prepared client.Prepared, err error) {
	if inner.Plannable {
		prepared, err = s.preparePlannable(inner, params)
	} else {
		prepared, err = s.prepareCommand(inner, params)
	}
	if err != nil {
		return d, nil, err
	}
	if d, err = s.describeOn(s.txn.AnyShard(), cmd.Prefix+" SELECT 1", nil); err != nil {
		return d, nil, err
	}
	d.Params, d.Columns = prepared.Description().Params, slices.Clone(d.Columns)
	if !cmd.Structured && !s.proxy.traits.MixedFormats {
		d.Columns = []db.Column{{Name: "EXPLAIN"}}
	}
	return d, prepared, nil
}

// block explains what only the engine's grammar can read.
func (x *explanation) block() (*db.Static, error) {
	cmd, err := x.readCommand(x.inner)
	switch {
	case err != nil:
		return nil, err
	case cmd.Kind != ast.Block:
		return nil, sqlerr.Refuse("cannot EXPLAIN this statement", "only queries and writes have a plan in Riffle", "EXPLAIN the query inside it")
	case x.KeepsRows && x.inner.Verb != "select":
		return nil, refuseAnalyzedWrite()
	}
	if err := x.guardOwnTables(cmd, x.inner); err != nil {
		return nil, err
	}
	r := &commandRun{session: x.session, Command: cmd, statement: x.inner, options: x.options,
		query: db.Query{SQL: x.Prefix + " " + x.Inner, Args: x.args, Format: x.options.Format}}
	rows, err := r.onFirstShard()
	if err != nil {
		return nil, err
	}
	x.lines = []string{"Route to " + x.shardName(0), "  " + oneLine(sqlrewrite.NewTemplate(string(x.inner.Shape), x.proxy.traits).Placeholders(x.inner.Literals))}
	return readWhole(rows)
}

// query describes a plan. It returns the shard's own plan, if one shard gets the whole statement.
func (x *explanation) query(q *preparedQuery) (fromShard *db.Static, err error) {
	r := x.newRun(q.planned, x.inner, q, x.args, x.options)
	defer r.release()
	r.shards, _ = r.shardsOf(r.shards[:0], r.Place)
	if r.changesRows() && x.KeepsRows {
		return nil, refuseAnalyzedWrite()
	} else if err = r.pass(r.Gates); err != nil {
		return nil, err
	}
	routed := r.Write == nil && r.isRouted()
	if r.Write != nil {
		routed, err = x.write(r)
	} else if !routed {
		x.lines, err = r.explainRead()
	}
	switch {
	case err != nil:
		return nil, err
	case routed:
		return x.route(r)
	case r.Write != nil && len(r.shards) == 1 && !x.Runs:
		return x.shardPlan(r, r.shards[0])
	case x.Structured:
		return nil, sqlerr.Refuse("cannot EXPLAIN this statement in that format", "Riffle's own part of a plan is text", "leave FORMAT out")
	}
	if err = r.checkExplainable(); err != nil {
		return nil, err
	} else if err = x.checkOptions(); err == nil && x.Runs {
		err = x.analyze(q)
	}
	return nil, err
}

// checkExplainable has a shard explain the whole statement, which needs the grants that one database would ask for.
func (r *run) checkExplainable() error {
	q := r.newQuery(db.Format{})
	if r.Described == nil {
		q.SQL, q.Args = r.statement.SQL, append(q.Args, r.args...)
	} else if err := r.Described.Render(q, &r.values); err != nil {
		return err
	}
	q.SQL, q.Keep = "EXPLAIN "+q.SQL, false
	return r.askShard(r.typeShard(), func(conn db.Conn) error {
		_, err := db.Each(conn.Start(q), nil)
		return err
	})
}

// checkOptions has a shard judge the options, where none is sent the EXPLAIN itself.
func (x *explanation) checkOptions() error {
	return x.onShard(x.txn.AnyShard(), txn.SessionState, func(conn db.Conn) error {
		_, err := db.Exec(conn, x.Prefix+" SELECT 1")
		return err
	})
}

func refuseAnalyzedWrite() error {
	return sqlerr.Refuse("cannot EXPLAIN ANALYZE a write", "measuring it would change the rows", "leave ANALYZE out, or analyze a SELECT with the same WHERE")
}

func (r *run) explainer() sqlrewrite.Explainer {
	return sqlrewrite.Explainer{Values: &r.values, Console: r.Console, Where: func(place sqlrewrite.Place) string {
		shards, _ := r.shardsOf(nil, place)
		if !place.Split && !place.First {
			return "any shard"
		}
		return strings.Join(r.shardNames(shards), ", ")
	}}
}

func (x *explanation) route(r *run) (*db.Static, error) {
	x.lines = []string{"Route to " + x.shardName(r.shards[0]), "  " + oneLine(r.explainer().Text(r.ownText()))}
	if r.Read != nil && r.Read.Merge != nil && r.Read.Merge.Offset != nil && r.Read.Merge.IndexHint != "" {
		x.lines = append(x.lines, "  faster with: "+r.Read.Merge.IndexHint)
	}
	var fromShard *db.Static
	var err error
	usage := x.txn.Trace(func() { fromShard, err = x.shardPlan(r, r.shards[0]) })
	if x.Runs {
		x.lines = append(x.lines, fmt.Sprintf("Shard %s: time=%.3f ms", x.shardName(r.shards[0]), millis(usage[r.shards[0]].Waited)))
	}
	return fromShard, err
}

// shardPlan sends the EXPLAIN to the shard that would get the statement.
func (x *explanation) shardPlan(r *run, shard int) (fromShard *db.Static, err error) {
	if err := r.readConsole(x.Runs); err != nil {
		return nil, err
	}
	q := r.newQuery(x.options.Format)
	if r.Route == nil {
		q.SQL, q.Args = r.statement.SQL, append(q.Args, r.args...)
	} else if err := r.Route.Render(q, &r.values); err != nil {
		return nil, err
	}
	q.SQL, q.Keep = x.Prefix+" "+q.SQL, false
	scope := txn.Read
	if x.Runs && r.changesRows() {
		scope = txn.Write
	}
	use, err := x.txn.Begin(scope, x.options)
	if err != nil {
		return nil, err
	}
	if x.Runs {
		use.Effects(r.Effects, r.Assigns)
	}
	conn, err := use.Conn(shard)
	if err == nil {
		fromShard, err = readWhole(conn.Start(q))
	}
	if err = use.End(err); err == nil && x.Runs && r.Effects&catalog.SetsSequence != 0 {
		err = r.keepClearOfSequences()
	}
	return fromShard, err
}

// explainRead applies the checks of a real run, and finds the types that decide the shards' SQL.
func (r *run) explainRead() ([]string, error) {
	if r.Refusal != nil {
		return nil, r.Refusal
	}
	if err := r.readConsole(false); err != nil {
		return nil, err
	}
	read := r.Read
	g, err := r.newGathering(read.Inputs, read.InputCount, r.request.Options)
	if err == nil && g != nil {
		err = g.resolve()
	}
	if again, asked := errors.AsType[*replan](err); asked && again.options != r.request.Options {
		if r.planned, err = r.variant(again.options); err == nil {
			return r.explainRead()
		}
	}
	if err == nil && read.Merge != nil {
		if err = r.top.check(r, read.Merge, false); err == nil {
			err = r.top.resolve()
		}
	}
	if err != nil {
		return nil, err
	}
	x := r.explainer()
	x.Run = func(plan *sqlrewrite.Merge) sqlrewrite.MergeRun {
		m := &r.top
		for i := 0; m.plan != plan; i++ {
			m = &g.mergings[i]
		}
		return sqlrewrite.MergeRun{Resolved: m.Resolved, Rows: m.wanted(), Selects: m.selects(), Seeks: m.from.Values != nil || m.anchor.Data != nil}
	}
	return oneLineEach(x.Read(read)), nil
}

// analyze runs the statement as it would run without EXPLAIN, and drops its rows.
func (x *explanation) analyze(q *preparedQuery) (err error) {
	var outcome db.Outcome
	began := time.Now()
	usage := x.txn.Trace(func() {
		var rows db.Rows
		if rows, err = q.Run(x.args, x.options); err == nil {
			outcome, err = db.Each(rows, nil)
		}
	})
	total := time.Since(began)
	inRiffle := total
	for shard, used := range usage {
		inRiffle -= used.Waited
		if used != (db.Usage{}) {
			x.lines = append(x.lines, fmt.Sprintf("Shard %s: rows=%d time=%.3f ms", x.shardName(shard), used.Rows, millis(used.Waited)))
		}
	}
	step := "Merge"
	if q.planned.Write != nil {
		step = "Write"
	}
	x.lines = append(x.lines, fmt.Sprintf("%s: rows=%d time=%.3f ms", step, outcome.Affected, millis(max(inRiffle, 0))),
		fmt.Sprintf("Execution Time: %.3f ms", millis(total)))
	return err
}

// describeShardPlan puts a shard's plan beneath Riffle's. One that is a table gets a line for each row.
func describeShardPlan(fromShard *db.Static) (lines []string) {
	if fromShard == nil {
		return nil
	}
	lines = []string{"Plan on the shard:"}
	for _, row := range fromShard.Left {
		var cells []string
		for i, cell := range row {
			if len(row) == 1 {
				cells = append(cells, string(cell))
			} else if len(cell) > 0 {
				cells = append(cells, fromShard.Head[i].Name+"="+string(cell))
			}
		}
		for line := range strings.Lines(strings.Join(cells, " ")) {
			lines = append(lines, "  "+strings.TrimRight(line, "\n"))
		}
	}
	return lines
}

// oneLine joins the lines of a statement, and keeps the indent of the first.
func oneLine(text string) string {
	lines := strings.Split(strings.TrimRight(text, " \t\r\n"), "\n")
	for i, line := range lines[1:] {
		lines[i], lines[i+1] = strings.TrimRight(lines[i], "\r"), strings.TrimSpace(line)
	}
	return strings.Join(lines, " ")
}

func oneLineEach(lines []string) []string {
	for i, line := range lines {
		lines[i] = oneLine(line)
	}
	return lines
}
