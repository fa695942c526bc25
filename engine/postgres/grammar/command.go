package grammar

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const (
	// AnySetting stands among a command's Settings for those that it does not name.
	AnySetting = "*"
	// ToDefault comes before one that it resets. No setting has a space in its name.
	ToDefault = "reset "
)

// Command classifies a statement, or refuses it.
func Command(st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error) {
	node, err := parse(st.SQL, mode)
	if err != nil {
		return nil, err
	}
	cmd, err := classify(node, st, mode)
	if err != nil {
		return nil, err
	}
	if cmd.Verb == "" {
		cmd.Verb = strings.ToUpper(st.Verb)
	}
	return cmd, nil
}

func classify(node *pg.Node, st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error) {
	switch n := node.Node.(type) {
	case *pg.Node_TransactionStmt:
		return transaction(n.TransactionStmt)
	case *pg.Node_VariableSetStmt:
		return set(n.VariableSetStmt)
	case *pg.Node_VariableShowStmt:
		return &ast.Command{Kind: ast.Show}, nil
	case *pg.Node_DiscardStmt:
		return discard(n.DiscardStmt)
	case *pg.Node_ExplainStmt:
		return explain(n.ExplainStmt, st.SQL, mode)
	case *pg.Node_ListenStmt:
		return &ast.Command{Kind: ast.OnFirstShard, Pins: true, Listens: true}, nil
	case *pg.Node_NotifyStmt:
		return &ast.Command{Kind: ast.OnFirstShard, Writes: true}, nil
	case *pg.Node_ClosePortalStmt:
		if n.ClosePortalStmt.Portalname == "" {
			return &ast.Command{Kind: ast.OnFirstShard, Verb: "CLOSE CURSOR ALL", OnlyIfHeld: true}, nil
		}
		return &ast.Command{Kind: ast.OnFirstShard}, nil
	case *pg.Node_UnlistenStmt, *pg.Node_FetchStmt:
		// The cursors that get here are those that a function has opened, and one that passes a cursor runs on the first shard.
		return &ast.Command{Kind: ast.OnFirstShard}, nil
	case *pg.Node_DoStmt:
		return do(n.DoStmt)
	case *pg.Node_SelectStmt:
		if into := intoOf(n.SelectStmt); into != nil {
			return createAs(into, node), nil
		}
		return block(node), nil
	case *pg.Node_CallStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		return block(node), nil
	case *pg.Node_TruncateStmt:
		return &ast.Command{Kind: ast.OnTables, Verb: "TRUNCATE TABLE", Tables: cascading(tablesIn(node), n.TruncateStmt.Behavior), Writes: true}, nil
	case *pg.Node_LockStmt:
		const accessShare = 1
		return &ast.Command{Kind: ast.OnTables, Verb: "LOCK TABLE", Tables: tablesIn(node), Writes: n.LockStmt.Mode > accessShare}, nil
	case *pg.Node_ConstraintsSetStmt:
		return &ast.Command{Kind: ast.OnTables, Verb: "SET CONSTRAINTS"}, nil
	case *pg.Node_VacuumStmt:
		return &ast.Command{Kind: ast.OnTables, Tables: tablesIn(node), NoTransaction: n.VacuumStmt.IsVacuumcmd}, nil
	case *pg.Node_CheckPointStmt:
		return &ast.Command{Kind: ast.OnTables}, nil
	case *pg.Node_ClusterStmt:
		return &ast.Command{Kind: ast.OnTables, Tables: tablesIn(node), NoTransaction: n.ClusterStmt.Relation == nil}, nil
	case *pg.Node_ReindexStmt:
		alone := n.ReindexStmt.Relation == nil || option(n.ReindexStmt.Params, "concurrently")
		return &ast.Command{Kind: ast.OnTables, NoTransaction: alone}, nil
	case *pg.Node_CopyStmt:
		return copyCommand(n.CopyStmt, st.SQL, mode)
	case *pg.Node_PrepareStmt, *pg.Node_ExecuteStmt, *pg.Node_DeallocateStmt, *pg.Node_DeclareCursorStmt:
		return nil, refuse(st, "a shard's own statements and cursors cannot follow the client", "send it as a statement by itself")
	}
	return schemaChange(node, st)
}

func refuse(st *sqltext.Statement, cause, hint string) error {
	return sqlerr.Refuse("this "+strings.ToUpper(st.Verb)+" statement is not supported", cause, hint)
}

// cascading gives no names, and so all shards, for a command that may reach tables that it does not name.
func cascading(tables []catalog.Name, behavior pg.DropBehavior) []catalog.Name {
	if behavior == pg.DropBehavior_DROP_CASCADE {
		return nil
	}
	return tables
}

func discard(n *pg.DiscardStmt) (*ast.Command, error) {
	if n.Target == pg.DiscardMode_DISCARD_ALL {
		return nil, sqlerr.Refuse("DISCARD ALL cannot run here", "it resets the client's session, not a shard's", "send it as a statement by itself")
	}
	return &ast.Command{Kind: ast.OnFirstShard, Verb: strings.ReplaceAll(n.Target.String(), "_", " ")}, nil
}

func explain(n *pg.ExplainStmt, sql string, mode sqltext.Mode) (*ast.Command, error) {
	switch n.Query.Node.(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
	default:
		return nil, sqlerr.Refuse("cannot EXPLAIN this statement", "only queries and writes have a plan in Riffle", "EXPLAIN the query inside it")
	}
	tokens, err := sqltext.Tokens(sql, mode)
	if err != nil {
		return nil, err
	}
	// The options are either words, one each, or a list in brackets, which do not nest.
	inner := 1 + len(n.Options)
	if len(n.Options) > 0 && sql[tokens[1].Start] == '(' {
		inner = 1 + slices.IndexFunc(tokens, func(t sqltext.Token) bool { return sql[t.Start:t.End] == ")" })
	}
	at := tokens[inner].Start
	structured := slices.ContainsFunc(n.Options, func(o *pg.Node) bool {
		return o.GetDefElem().GetDefname() == "format" && o.GetDefElem().GetArg().GetString_().GetSval() != "text"
	})
	return &ast.Command{Kind: ast.Explain, Prefix: sql[:at], Inner: sql[at:], Runs: option(n.Options, "analyze"), Structured: structured}, nil
}

func intoOf(n *pg.SelectStmt) *pg.IntoClause {
	for n.Larg != nil {
		n = n.Larg
	}
	return n.IntoClause
}

// block describes a statement that runs as it is written, by all that it names.
func block(node *pg.Node) *ast.Command {
	cmd := &ast.Command{Kind: ast.Block, Code: codeIn(node)}
	walk(node, func(part proto.Message) {
		if call, ok := part.(*pg.FuncCall); ok && len(call.Args) > 0 && nameIn(call.Funcname).Name == "set_config" {
			cmd.Settings = append(cmd.Settings, strings.ToLower(call.Args[0].GetAConst().GetSval().GetSval()), AnySetting)
		}
	})
	cmd.Writes = cmd.Code.Effects&catalog.Writes != 0
	return cmd
}

// codeIn lists the tables, functions and operators beneath a node.
func codeIn(node proto.Message) (code catalog.Function) {
	walk(node, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.RangeVar:
			code.Mentions = append(code.Mentions, n.Relname)
		case *pg.FuncCall:
			code.Mentions = append(code.Mentions, nameIn(n.Funcname).Name)
		case *pg.A_Expr:
			code.Mentions = append(code.Mentions, nameIn(n.Name).Name)
		case *pg.SQLValueFunction:
			code.Effects |= catalog.Clock
		case *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt:
			code.Effects |= catalog.Writes
		}
	})
	slices.Sort(code.Mentions)
	code.Mentions = slices.Compact(code.Mentions)
	return code
}

// do runs a block that only changes the schema on every shard, as migrations expect of it.
func do(n *pg.DoStmt) (*ast.Command, error) {
	code := ReadCode(textOption(n.Args, "as"), cmp.Or(textOption(n.Args, "language"), "plpgsql"))
	switch {
	case code.steps == nil:
		return &ast.Command{Kind: ast.Block, Code: code.Function, Settings: append(code.Variables, AnySetting), Writes: code.Effects&catalog.Writes != 0}, nil
	case code.changesRows || code.readsRows || code.Effects&(catalog.RunsAnySQL|catalog.Pins|catalog.SetsSettings) != 0:
		return nil, sqlerr.Refuse("cannot run a DO block that changes the schema and does more",
			"the schema change belongs on every shard, and the rest does not", "send its statements one by one, in a transaction")
	}
	return &ast.Command{Kind: ast.Schema, Steps: code.steps, Code: catalog.Function{Mentions: code.besides}}, nil
}
