package grammar

import (
	"strings"

	"riffle/engine/mysql/wire"
	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const onEachShard = "run it on each shard directly"

// Command classifies a statement. See router.Engine.
func Command(st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error) {
	w, err := Read(st, mode)
	if err != nil {
		return nil, err
	}
	if (st.Plannable || st.Verb == "do" || st.Verb == "set" || st.Verb == "call") && assignsInsertID(*w) {
		return nil, sqlerr.Refuse("cannot assign LAST_INSERT_ID in this statement", "the value would stay on a shard's connection",
			"use SELECT LAST_INSERT_ID(value)")
	}
	if st.Plannable {
		if holes := w.SessionValues().Holes; holes != nil {
			return nil, sqlerr.Refuse("cannot use "+holes[0]+" in this statement", "Riffle cannot plan the statement, and a shard's connection is not the client's own",
				"read it with a SELECT, and pass the value")
		}
		return w.block(), nil
	}
	command, err := w.command()
	if err != nil {
		return nil, err
	}
	return command, nil
}

func assignsInsertID(w Words) bool {
	for !w.Done() {
		if strings.EqualFold(w.Next(), "last_insert_id") && w.Take("(") && !w.Take(")") {
			return true
		}
	}
	return false
}

func (w *Words) command() (*ast.Command, error) {
	switch verb := strings.ToLower(w.Next()); verb {
	case "set":
		return w.set()
	case "show":
		return w.show(), nil
	case "help":
		return &ast.Command{Kind: ast.Show}, nil
	case "explain", "describe", "desc":
		return w.explain(false), nil
	case "begin", "start", "commit", "rollback", "savepoint", "release":
		return w.transaction(verb)
	case "do", "call", "signal", "if", "case", "loop", "while", "repeat", "for":
		return w.block(), nil
	case "create":
		return w.create()
	case "alter":
		return w.alter()
	case "drop":
		return w.drop()
	case "rename":
		return w.rename()
	case "grant", "revoke":
		return loginChange(), nil
	case "truncate":
		w.Take("table")
		return w.onTables(&ast.Command{Writes: true, Commits: true})
	case "analyze", "optimize", "check", "repair":
		w.TakeAny("no_write_to_binlog", "local")
		if w.TakeAny("table", "tables", "view") {
			return w.onTables(&ast.Command{Commits: true})
		}
		if verb == "analyze" {
			return w.explain(true), nil
		}
	case "lock":
		if w.TakeAny("table", "tables") {
			return w.onTables(&ast.Command{Writes: w.has("write"), Commits: true, Pins: true})
		}
		return nil, refuse(verb+" "+w.peek(0), "it would lock one shard only", onEachShard)
	case "unlock":
		if w.TakeAny("table", "tables") {
			return &ast.Command{Kind: ast.OnTables}, w.End()
		}
	case "flush":
		if w.has("with", "read", "lock") || w.has("for", "export") {
			return nil, sqlerr.Refuse("cannot run FLUSH with a lock", "the shards would stop at different moments", "read inside START TRANSACTION WITH CONSISTENT SNAPSHOT")
		}
		return &ast.Command{Kind: ast.OnTables, Commits: true, ChangesLogins: w.has("privileges")}, nil
	case "load":
		return w.loadData()
	case "xa":
		return nil, refuse(verb, "Riffle uses XA itself, to commit across shards", "use BEGIN and COMMIT")
	case "handler", "checksum":
		return nil, refuse(verb, "it would read the rows of one shard only", "use SELECT")
	case "get", "resignal":
		return nil, refuse(verb, "it would act on a shard's connection, which is not the client's own", "use SHOW WARNINGS, or put it in a routine")
	case "backup", "binlog", "cache", "change", "clone", "import", "install", "purge", "reset", "restart", "shutdown", "stop", "uninstall":
		return nil, refuseAdministration(verb)
	default:
		w.at = 0
	}
	return nil, w.Unexpected()
}

func refuse(what, cause, hint string) error {
	return sqlerr.Refuse("cannot run "+strings.ToUpper(what), cause, hint)
}

func refuseAdministration(what string) error {
	return refuse(what, "it administers a server, and Riffle stands before several", onEachShard)
}

func (w *Words) onTables(command *ast.Command) (_ *ast.Command, err error) {
	command.Kind = ast.OnTables
	if w.has("columns") || w.has("histogram") || w.has("partition") { // what follows has lists of its own
		command.Tables = []catalog.Name{w.table()}
		return command, nil
	}
	command.Tables, err = w.tables()
	return command, err
}

// block is the whole statement as code that only its mentions tell about.
func (w *Words) block() *ast.Command {
	code := *w
	code.at = 0
	command := &ast.Command{Kind: ast.Block, Code: code.readCode()}
	code.at = 0
	if code.Is("call") || command.Code.Effects&catalog.SetsSettings != 0 {
		command.Code.Effects |= catalog.SetsSettings
		command.Settings = append(code.userVariables(), wire.AnySetting)
	}
	return command
}

// FeedTriggerPrefix starts the names of Riffle's own triggers.
const FeedTriggerPrefix = "riffle_feed_"

func (w *Words) show() *ast.Command {
	w.TakeAny("global", "session", "local", "full", "extended", "storage")
	command := &ast.Command{Kind: ast.OnFirstShard}
	if w.Is("triggers") {
		command.HiddenPrefix = FeedTriggerPrefix
	}
	if w.Is("databases", "schemas") {
		command.ListsDatabases = true
	} else if w.Is("variables", "collation", "character", "charset", "engines", "privileges", "plugins") {
		command.Kind = ast.Show
	}
	if w.has("select") { // a WHERE may hold a subquery
		return w.block()
	}
	return command
}

func (w *Words) explain(runs bool) *ast.Command {
	structured, keepsRows, first := false, false, 0
	for options := true; options; {
		switch {
		case w.Is("analyze"):
			runs, keepsRows = true, true
			if w.mode.Maria {
				first = w.token(0).Start // MariaDB spells it ANALYZE alone
			}
			w.Next()
		case w.Take("format", "="):
			structured = strings.Contains(strings.ToLower(w.Next()), "json")
		default:
			options = w.TakeAny("extended", "partitions")
		}
	}
	if w.Is("into") {
		return w.block()
	}
	if !w.Is("select", "with", "insert", "replace", "update", "delete", "table", "values", "(") {
		return &ast.Command{Kind: ast.OnFirstShard}
	}
	start := w.token(0).Start
	return &ast.Command{Kind: ast.Explain, Prefix: w.text[first:start], Inner: w.text[start:], Runs: runs, KeepsRows: keepsRows, Structured: structured}
}
