package router

import (
	"regexp"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// checkCode refuses code that would see or change only the first shard's part of a table.
func (r *commandRun) checkCode(code catalog.Function) (shardmap.Code, error) {
	for _, name := range r.Reads {
		code.Mentions = append(slices.Clip(code.Mentions), name.Name)
	}
	if len(code.Mentions) == 0 && code.Effects&catalog.RunsAnySQL == 0 {
		return shardmap.Code{Reach: catalog.Reach{Effects: code.Effects}}, nil
	}
	schema, err := r.schema()
	if err != nil {
		return shardmap.Code{}, err
	}
	found := schema.Follow(&code)
	found.Effects = found.Direct | found.Effects&catalog.Writes | found.Leftovers() | schema.Catalog.Reach(r.statement.SQL, r.Writes).Leftovers()
	const hint = "send its statements one by one, in a transaction"
	switch {
	case found.Sharded != nil && len(r.Creates) > 0:
		err = sqlerr.Refuse("cannot fill a new table from the sharded table "+found.Sharded.Name.Name,
			"it would get one shard's rows only", "create the table, and fill it with INSERT … SELECT")
	case found.Sharded != nil:
		err = sqlerr.Refuse("cannot run code that may use the sharded table "+found.Sharded.Name.Name, "it would see one shard's rows only", hint)
	case found.Reference != nil && found.Effects&catalog.Writes != 0:
		err = sqlerr.Refuse("cannot run code that may write the reference table "+found.Reference.Name.Name, "it would change one copy only", hint)
	case (found.Effects&catalog.RunsAnySQL != 0 || found.Changes[catalog.AnyChange]) && len(schema.Map.Tables) > 0:
		err = sqlerr.Refuse("cannot run code that builds its own SQL", "Riffle cannot tell which tables it uses", hint)
	}
	if found.Effects&catalog.HidesSetting != 0 && r.Kind == ast.Block {
		err = sqlrewrite.RefuseHiddenSetting("this code")
	} else if len(schema.Map.Shards) == 1 {
		err = nil
	}
	return found, err
}

var callName = regexp.MustCompile(`(?:"([^"]+)"|([\w$]+))\s*\(`)

// calledCode follows the functions that the text of the command calls.
func (r *commandRun) calledCode(schema *shardmap.Schema) shardmap.Code {
	var names []string
	for _, match := range callName.FindAllStringSubmatch(r.statement.SQL, -1) {
		names = append(names, match[1]+strings.ToLower(match[2]))
	}
	return schema.Locate(schema.Catalog.FollowCalls(names, nil))
}

// checkTemporaryCode judges the defaults, constraints, triggers, rules and query of a temporary table or view as they are declared,
// since no catalog will show them.
func (r *commandRun) checkTemporaryCode(schema *shardmap.Schema) error {
	if verb := r.statement.Verb; verb != "create" && verb != "alter" || len(schema.Map.Shards) == 1 {
		return nil
	}
	code := r.calledCode(schema)
	if r.hasWord("rule") {
		code = schema.Follow(catalog.Query(r.statement.SQL).With(catalog.Function{Effects: catalog.Writes}))
	}
	writesThrough := r.hasWord("view") && slices.ContainsFunc(r.Reads, func(name catalog.Name) bool { return r.mayBeSpread(schema, name) })
	if writesThrough || code.NeedsOtherShards() {
		return sqlerr.Refuse("cannot give a temporary table or view code that may use a sharded table, or write a reference table",
			"it would run on the first shard alone", "make the view a lasting one, or do that work in statements of its own")
	}
	return nil
}
