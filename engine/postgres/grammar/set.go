package grammar

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"riffle/internal/ast"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func set(n *pg.VariableSetStmt) (*ast.Command, error) {
	cmd := &ast.Command{Kind: ast.Set}
	switch name := strings.ToLower(n.Name); {
	case name == "transaction":
		cmd.Kind, cmd.Tx = ast.SetTransaction, txOptions(n.Args)
	case name == "transaction snapshot":
		return nil, sqlerr.Refuse("cannot import a snapshot", "a snapshot belongs to one shard", "read in one REPEATABLE READ transaction; run pg_dump without --jobs")
	case name == "session characteristics":
		for _, node := range n.Args {
			cmd.Settings = append(cmd.Settings, "default_"+node.GetDefElem().GetDefname())
		}
	case name == "transaction_isolation", name == "transaction_read_only", name == "transaction_deferrable":
		cmd.Kind = ast.SetTransaction
		if len(n.Args) != 1 || !setTxOption(&cmd.Tx, name, n.Args[0].GetAConst()) {
			return nil, sqlerr.New("22023", "invalid value for parameter %q", name).WithHint("use SET TRANSACTION")
		}
	case name == "seed":
		cmd.Kind, cmd.Pins = ast.OnFirstShard, true
	case n.Kind == pg.VariableSetKind_VAR_SET_VALUE, n.Kind == pg.VariableSetKind_VAR_SET_CURRENT:
		cmd.Settings = []string{name}
	case n.Kind == pg.VariableSetKind_VAR_RESET_ALL:
		cmd.Settings = []string{ToDefault + AnySetting}
	default:
		cmd.Settings = []string{ToDefault + name}
	}
	return cmd, nil
}

func transaction(n *pg.TransactionStmt) (*ast.Command, error) {
	cmd := &ast.Command{Name: n.SavepointName, Chain: n.Chain, Tx: txOptions(n.Options)}
	switch n.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		cmd.Kind = ast.Begin
	case pg.TransactionStmtKind_TRANS_STMT_START:
		cmd.Kind, cmd.Verb = ast.Begin, "START TRANSACTION"
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT:
		cmd.Kind, cmd.Verb = ast.Commit, "COMMIT"
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		cmd.Kind, cmd.Verb = ast.Rollback, "ROLLBACK"
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		cmd.Kind = ast.Savepoint
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		cmd.Kind = ast.Release
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		cmd.Kind = ast.RollbackTo
	default:
		return nil, sqlerr.Refuse("clients cannot prepare transactions", "Riffle uses two-phase commit itself", "use COMMIT, which is atomic across shards")
	}
	return cmd, nil
}

func txOptions(options []*pg.Node) (tx db.TxOptions) {
	for _, node := range options {
		setTxOption(&tx, node.GetDefElem().GetDefname(), node.GetDefElem().GetArg().GetAConst())
	}
	return tx
}

// setTxOption reports whether name is a characteristic of the transaction, and value one that it can have.
func setTxOption(tx *db.TxOptions, name string, value *pg.A_Const) bool {
	word, position := strings.ToLower(value.GetSval().GetSval()), db.Unset
	switch {
	case value.GetIval().GetIval() == 1, word == "on", word == "true", word == "yes", word == "1":
		position = db.On
	case value.GetIval() != nil, word == "off", word == "false", word == "no", word == "0":
		position = db.Off
	}
	switch name {
	case "transaction_read_only":
		tx.ReadOnly = position
	case "transaction_deferrable":
		tx.Deferrable = position
	case "transaction_isolation":
		tx.Isolation = db.IsolationNamed(word)
		return strings.EqualFold(tx.Isolation.String(), word) && word != "" // the server takes no other spelling
	}
	return position != db.Unset
}
