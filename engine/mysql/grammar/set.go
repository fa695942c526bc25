package grammar

import (
	"slices"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

var charsetVariables = []string{"character_set_client", "character_set_results", "collation_connection"}

// boundVariables are used up by the next statement, or describe the shard's connection, so they cannot follow a client.
var boundVariables = []string{"insert_id", "last_insert_id", "identity", "rand_seed1", "rand_seed2", "pseudo_thread_id",
	"pseudo_slave_mode", "pseudo_replica_mode", "gtid_next", "gtid_seq_no", "wsrep_gtid_seq_no"}

// fixedVariables have one value, in these spellings, under which Riffle works.
var fixedVariables = map[string][]string{
	"sql_auto_is_null":   {"0", "off", "false", "default"},
	"completion_type":    {"0", "no_chain", "default"},
	"resultset_metadata": {"full", "default"},
}

// assignment is one item of a SET.
type assignment struct {
	name, scope string // in lower case; the scope is "@@" for a bare @@name
	value       string // a single word or string is decoded and in lower case
	// variable and expression are the two sides as written, if it sets a user variable.
	variable, expression string
}

// selectInto gives "" unless all are to user variables. Unlike SET, INTO would show one's new value to the next.
func selectInto(assignments []assignment) string {
	var variables, expressions []string
	for _, a := range assignments {
		if a.variable == "" || variables != nil && strings.Contains(a.expression, "@") {
			return ""
		}
		variables, expressions = append(variables, a.variable), append(expressions, a.expression)
	}
	return "SELECT " + strings.Join(expressions, ", ") + " INTO " + strings.Join(variables, ", ")
}

func (w *Words) set() (*ast.Command, error) {
	command := &ast.Command{Kind: ast.Set, Verb: "SET"}
	switch {
	case w.Take("transaction"):
		command.Kind = ast.SetTransaction
		return w.setTransaction(command, &command.Tx)
	case w.Take("session", "transaction"), w.Take("local", "transaction"):
		command.Settings = []string{"transaction_isolation", "transaction_read_only"}
		return w.setTransaction(command, &db.TxOptions{})
	case w.Is("password", "role", "default", "resource"):
		return nil, refuse("SET "+w.peek(0), "logins and their rights are the same on all of Riffle's connections", onEachShard)
	case w.Is("statement") && w.has("for"):
		return nil, refuse("SET STATEMENT", "Riffle cannot plan the statement inside it", "SET the variables before the statement, and again after it")
	}
	variables := *w
	var kept []string
	var assignments []assignment
	for more, scope := true, ""; more; more = w.Take(",") {
		item := *w
		text := w.Until(",")
		a, err := item.assignment(&scope)
		if err != nil {
			return nil, err
		}
		if err := a.check(); err != nil {
			return nil, err
		}
		if assignments = append(assignments, a); a.name == "autocommit" {
			if command.Autocommit, err = a.autocommit(); err != nil {
				return nil, err
			}
			continue
		}
		if a.isForNextTransaction() {
			return a.nextTransaction(len(kept) == 0 && command.Autocommit == db.Unset && w.Done())
		}
		kept, command.Settings = append(kept, text), append(command.Settings, a.settings()...)
	}
	if command.Autocommit != db.Unset && kept != nil {
		command.Inner = "SET " + strings.Join(kept, ", ")
	}
	if variables.has("(") { // only then can it call a function or hold a query
		code := variables
		command.Code = code.readCode()
		command.Code.Effects &^= catalog.SetsSettings | catalog.EndsTransaction
		command.AsQuery = selectInto(assignments)
	}
	if variables.has(":=") {
		command.Settings = append(command.Settings, variables.userVariables()...)
	}
	return command, nil
}

func (w *Words) setTransaction(command *ast.Command, options *db.TxOptions) (*ast.Command, error) {
	if !w.characteristics(options, false) {
		return nil, w.Unexpected()
	}
	return command, w.End()
}

// assignment reads one item. A scope that is named by a keyword holds for the items after it too.
func (w *Words) assignment(scope *string) (a assignment, err error) {
	if w.Take("names") || w.Take("charset") || w.Take("character", "set") || w.Take("char", "set") {
		return assignment{name: "names"}, nil
	}
	if w.Is("global", "session", "local", "persist", "persist_only") {
		*scope = strings.ToLower(w.Next())
	}
	switch token := w.peek(0); {
	case w.Kind() != sqltext.Variable:
		a.name, a.scope = strings.ToLower(w.Name()), *scope
	case wire.IsUserVariable(token):
		a.variable, a.name = token, wire.UserVariable(w.Next(), w.mode)
	default:
		a.scope, a.name = "@@", wire.UserVariable(w.Next()[1:], w.mode)[1:]
		if prefix, name, scoped := strings.Cut(a.name, "."); scoped {
			a.scope, a.name = prefix, name
			if name == "" {
				a.name = strings.ToLower(w.Name())
			}
		}
	}
	if a.isGlobal() {
		return a, sqlerr.Refuse("cannot set a global variable", "it would change one shard only", "set it on each shard directly")
	}
	if a.name == "" || !w.TakeAny("=", ":=") {
		return a, w.Unexpected()
	}
	first, kind := w.peek(0), w.Kind()
	a.expression = w.Until(",")
	if a.value = a.expression; a.value == first && kind == sqltext.String {
		a.value, _ = w.mode.DecodeString(first)
	}
	a.value = strings.ToLower(a.value)
	return a, nil
}

func (a assignment) isGlobal() bool {
	return !slices.Contains([]string{"", "@@", "session", "local"}, a.scope)
}

func (a assignment) check() error {
	if slices.Contains(boundVariables, a.name) {
		return sqlerr.Refuse("cannot set "+a.name, "it belongs to a shard's connection, which clients share", "leave it out")
	}
	if values, fixed := fixedVariables[a.name]; fixed && !slices.Contains(values, a.value) {
		return sqlerr.Refuse("cannot change "+a.name, "Riffle's shared connections depend on it", "leave it at "+values[0])
	}
	return nil
}

func (a assignment) settings() []string {
	switch {
	case a.name == "names":
		return charsetVariables
	case a.name[0] != '@' && (a.value == "default" || a.name == "timestamp" && a.value == "0"):
		return []string{wire.ToDefault + a.name}
	case a.name == "max_join_size":
		return []string{a.name, "sql_big_selects"} // it sets both
	}
	return []string{a.name}
}

func (a assignment) asSwitch() db.Switch {
	switch a.value {
	case "1", "on", "true":
		return db.On
	case "0", "off", "false":
		return db.Off
	}
	return db.Unset
}

func (a assignment) autocommit() (db.Switch, error) {
	switch position := a.asSwitch(); {
	case position != db.Unset:
		return position, nil
	case a.value == "default":
		return db.On, nil
	case strings.ContainsAny(a.value, "@(?"):
		return 0, sqlerr.Refuse("cannot set autocommit from an expression", "Riffle keeps autocommit itself, and evaluates no expressions", "write 0 or 1")
	}
	return 0, wire.NewError(proto.ER_WRONG_VALUE_FOR_VAR, "Variable 'autocommit' can't be set to the value of '%s'", a.value)
}

// isForNextTransaction reports whether it is SET TRANSACTION in other words.
func (a assignment) isForNextTransaction() bool {
	return a.scope == "@@" && slices.Contains([]string{"tx_isolation", "tx_read_only", "transaction_isolation", "transaction_read_only"}, a.name)
}

func (a assignment) nextTransaction(alone bool) (*ast.Command, error) {
	command := &ast.Command{Kind: ast.SetTransaction, Verb: "SET"}
	if strings.HasSuffix(a.name, "isolation") {
		command.Tx.Isolation = db.IsolationNamed(a.value)
	} else {
		command.Tx.ReadOnly = a.asSwitch()
	}
	if !alone || command.Tx == (db.TxOptions{}) {
		return nil, sqlerr.Refuse("cannot set @@"+a.name+" in this way", "with no scope it holds for the next transaction only",
			"use SET TRANSACTION, or @@session."+a.name)
	}
	return command, nil
}
