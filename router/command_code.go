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
	if err == nil && schema.Follow(&code).Locked != "" {
		schema, err = r.proxy.cluster.Reload() // the lock may be gone
	}
	if err != nil {
		return shardmap.Code{}, err
	}
	found := schema.Follow(&code)
	if err := found.CheckKnown(); err != nil {
		return found, err
	} else if err := r.admitLists(found.Effects); err != nil {
		return found, err
	}
	found.Effects = found.Direct | found.Effects&catalog.Writes | found.Leftovers() | schema.Catalog.Reach(r.statement.SQL, r.Writes).Leftovers()
	const hint = "send its statements one by one, in a transaction"
	switch {
	case found.Sharded != nil && len(r.Creates) > 0:
		err = sqlerr.Refuse("cannot fill a new table from the sharded table "+found.Sharded.Name.Name,
			"it would get one shard's rows only", "create the table, and fill it with INSERT … SELECT")
	case found.Sharded != nil && r.Kind == ast.Set:
		err = sqlerr.Refuse("cannot set this from the sharded table "+found.Sharded.Name.Name, "it would see one shard's rows only",
			"give each such value to a user variable, in a SET of its own")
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

// calledNames are those of the functions that the text of the command calls.
func (r *commandRun) calledNames() (names []string) {
	for _, match := range callName.FindAllStringSubmatch(r.statement.SQL, -1) {
		names = append(names, match[1]+strings.ToLower(match[2]))
	}
	return names
}
