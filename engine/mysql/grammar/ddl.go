package grammar

import (
	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

func schemaChange() *ast.Command { return &ast.Command{Kind: ast.Schema, Commits: true} }

func loginChange() *ast.Command {
	return &ast.Command{Kind: ast.Schema, Commits: true, ChangesLogins: true}
}

// skipAttributes steps over what may stand between CREATE or ALTER and the kind of object.
func (w *Words) skipAttributes() {
	for {
		switch {
		case w.Take("algorithm", "="), w.Take("sql", "security"):
			w.Next()
		case w.Take("definer", "="):
			w.Next()
			if !w.Take("(", ")") && w.Kind() == sqltext.Variable {
				w.Next()
			}
		case !w.Take("or", "replace") && !w.TakeAny("online", "offline", "ignore", "aggregate"):
			return
		}
	}
}

// otherObject classifies a change to something that holds no rows.
func (w *Words) otherObject(verb string) (*ast.Command, error) {
	switch {
	case w.Is("event"):
		if verb != "DROP" {
			return nil, refuse(verb+" EVENT", "each shard would run the event on its own rows", "schedule the statement outside the database")
		}
	case w.Is("database", "schema"):
		if verb == "DROP" {
			return nil, refuse("DROP DATABASE", "Riffle's connections and its record of the shards depend on the database", "drop its tables, or "+onEachShard)
		}
		if verb == "ALTER" {
			return loginChange(), nil // a connection keeps its database's character set
		}
	case w.Is("user", "role"):
		return loginChange(), nil
	case w.Is("server", "tablespace", "undo", "logfile", "instance", "resource", "spatial", "package"):
		return nil, refuseAdministration(verb + " " + w.peek(0))
	case !w.Is("function", "procedure", "trigger", "sequence"):
		return nil, w.Unexpected()
	}
	return schemaChange(), nil
}

func (w *Words) create() (*ast.Command, error) {
	w.skipAttributes()
	switch {
	case w.Is("table"), w.Is("temporary") && w.has("table"), w.Is("index", "unique", "fulltext"), w.Take("spatial", "index"):
		return w.parseDefinition()
	case w.Take("view"):
		w.Take("if", "not", "exists")
		command := schemaChange()
		command.Creates = []catalog.Name{w.table()}
		return command, nil
	case w.Take("trigger"):
		command := schemaChange()
		w.Until("on")
		w.Next()
		command.Tables = []catalog.Name{w.table()}
		return command, nil
	}
	return w.otherObject("CREATE")
}

func (w *Words) alter() (*ast.Command, error) {
	w.skipAttributes()
	switch {
	case w.Take("table"):
		w.Take("if", "exists")
		if table := w.table(); (w.Take("disable", "keys") || w.Take("enable", "keys")) && w.Done() {
			return &ast.Command{Kind: ast.OnTables, Tables: []catalog.Name{table}, Commits: true}, nil
		}
		return w.parseDefinition()
	case w.Take("view"):
		command := schemaChange()
		command.Tables = []catalog.Name{w.table()}
		return command, nil
	}
	return w.otherObject("ALTER")
}

func (w *Words) drop() (_ *ast.Command, err error) {
	command := schemaChange()
	if w.Take("temporary") {
		command = &ast.Command{Kind: ast.OnFirstShard, Temporary: true}
	}
	switch {
	case w.TakeAny("table", "tables", "view"):
		w.Take("if", "exists")
		command.Drops = true
		command.Tables, err = w.tables()
		return command, err
	case command.Temporary:
		return nil, w.Unexpected()
	case w.Take("index"):
		w.Until("on")
		w.Next()
		command.Tables = []catalog.Name{w.table()}
		return command, nil
	}
	return w.otherObject("DROP")
}

func (w *Words) rename() (*ast.Command, error) {
	if !w.TakeAny("table", "tables") {
		return w.otherObject("RENAME")
	}
	w.Take("if", "exists")
	command := schemaChange()
	command.Renames = true
	for {
		command.Tables = append(command.Tables, w.table())
		w.Until("to")
		if !w.Take("to") {
			return nil, w.Unexpected()
		}
		command.Creates = append(command.Creates, w.table())
		if !w.Take(",") {
			return command, w.End()
		}
	}
}
