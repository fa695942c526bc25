package grammar

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	tidbmysql "github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver"
	"github.com/pingcap/tidb/pkg/parser/types"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

var parsers = sync.Pool{New: func() any { return parser.New() }}

// maxParsed keeps the parser within a goroutine's stack. Its tree grows taller with every AND, OR and table in a list.
const maxParsed = 4 << 20

// parse takes text without comments.
func parse(sql string, mode sqltext.Mode) (node tidb.StmtNode, err error) {
	if len(sql) > maxParsed {
		return nil, sqlerr.New(sqlerr.PastLimit, "the definition is longer than %d MiB", maxParsed>>20).WithHint("split it")
	}
	defer func() {
		if recover() != nil { // as on a number of more than 81 digits
			node, err = nil, sqlerr.New(sqlerr.Syntax, "Riffle cannot read this statement")
		}
	}()
	var modes tidbmysql.SQLMode
	if !mode.DoubleQuotedStrings {
		modes |= tidbmysql.ModeANSIQuotes
	}
	if !mode.BackslashEscapes {
		modes |= tidbmysql.ModeNoBackslashEscapes
	}
	p := parsers.Get().(*parser.Parser)
	p.SetSQLMode(modes)
	node, err = p.ParseOneStmt(sql, "", "")
	p.Reset() // it would reuse the nodes' memory
	parsers.Put(p)
	if err != nil {
		return nil, sqlerr.New(sqlerr.Syntax, "Riffle cannot read this statement").Because(err.Error())
	}
	return node, nil
}

// definer fills a command from a table's definition.
type definer struct {
	*ast.Command
	mode      sqltext.Mode
	table     catalog.Table
	collation string // the table's
}

// parseDefinition reads CREATE TABLE, ALTER TABLE or CREATE INDEX.
func (w *Words) parseDefinition() (*ast.Command, error) {
	simple := w.simplify()
	node, err := parse(strings.Join(simple.out, " "), w.mode)
	if err != nil {
		return nil, err
	}
	d := definer{Command: schemaChange(), mode: w.mode, table: catalog.Table{ForeignStorage: ForeignStorage(simple.storage)}}
	switch node := node.(type) {
	case *tidb.CreateTableStmt:
		d.createTable(node)
		if simple.query != "" {
			err = d.fill(simple.query)
		}
		if node.ReferTable != nil {
			d.Like = d.name(node.ReferTable)
		} else {
			d.DefaultStorage = simple.storage == "" && !d.Temporary
		}
	case *tidb.AlterTableStmt:
		d.alterTable(node)
	case *tidb.CreateIndexStmt:
		d.table.Name = d.name(node.Table)
		d.Tables = []catalog.Name{d.table.Name}
		if node.KeyType == tidb.IndexKeyTypeUnique {
			d.addUnique(node.IndexName, false, keyColumns(node.IndexPartSpecifications))
		}
	default:
		return nil, w.Unexpected()
	}
	if len(d.table.Columns)+len(d.table.Indexes)+len(d.table.ForeignKeys) > 0 || d.table.ForeignStorage != "" {
		d.Defines = []catalog.Table{d.table}
	}
	return d.Command, err
}

func (d *definer) name(table *tidb.TableName) catalog.Name {
	return tableName(d.mode, table.Schema.O, table.Name.O)
}

func (d *definer) createTable(node *tidb.CreateTableStmt) {
	d.table.Name = d.name(node.Table)
	d.Creates = []catalog.Name{d.table.Name}
	if node.TemporaryKeyword != tidb.TemporaryNone {
		d.Kind, d.Temporary, d.Pins, d.Commits = ast.OnFirstShard, true, true, false
		return
	}
	for _, option := range node.Options {
		if option.Tp == tidb.TableOptionCollate {
			d.collation = option.StrValue
		}
	}
	for _, column := range node.Cols {
		if column.Name.Name.L != "riffle_none" {
			d.addColumn(column)
		}
	}
	for _, constraint := range node.Constraints {
		d.addConstraint(constraint)
	}
}

// fill notes what the query of CREATE TABLE … SELECT reads.
func (d *definer) fill(query string) error {
	node, err := parse(query, d.mode)
	if err != nil {
		return err
	}
	node.Accept(d)
	d.Code, d.Unsteady = ReadCode(query, d.mode), IsUnsteady(query)
	return nil
}

func (d *definer) Enter(node tidb.Node) (tidb.Node, bool) {
	if table, is := node.(*tidb.TableName); is {
		d.Reads = append(d.Reads, d.name(table))
	}
	return node, false
}

func (d *definer) Leave(node tidb.Node) (tidb.Node, bool) { return node, true }

func (d *definer) alterTable(node *tidb.AlterTableStmt) {
	d.table.Name = d.name(node.Table)
	d.Tables = []catalog.Name{d.table.Name}
	for _, spec := range node.Specs {
		switch spec.Tp {
		case tidb.AlterTableRenameTable:
			d.Renames, d.Creates = true, append(d.Creates, d.name(spec.NewTable))
		case tidb.AlterTableExchangePartition:
			d.Tables, d.Reads = append(d.Tables, d.name(spec.NewTable)), append(d.Reads, d.table.Name, d.name(spec.NewTable))
		case tidb.AlterTableDropColumn, tidb.AlterTableChangeColumn, tidb.AlterTableRenameColumn:
			d.Alters = append(d.Alters, spec.OldColumnName.Name.L)
		case tidb.AlterTableModifyColumn:
			d.Alters = append(d.Alters, spec.NewColumns[0].Name.Name.L)
		case tidb.AlterTableAddConstraint:
			d.addConstraint(spec.Constraint)
		}
		if spec.Tp == tidb.AlterTableModifyColumn || spec.Tp == tidb.AlterTableChangeColumn && spec.OldColumnName.Name.L == spec.NewColumns[0].Name.Name.L {
			d.Converts = append(d.Converts, spec.NewColumns[0].Name.Name.L)
		}
		if spec.Tp == tidb.AlterTableRenameColumn {
			d.Brings = append(d.Brings, catalog.NewColumn{Name: spec.NewColumnName.Name.O, Was: spec.OldColumnName.Name.L})
		}
		for _, definition := range spec.NewColumns {
			column := d.addColumn(definition)
			d.Brings = append(d.Brings, catalog.NewColumn{Name: definition.Name.Name.O, Type: column.Type})
			if spec.Tp != tidb.AlterTableAddColumns {
				continue
			} else if column.Auto || slices.ContainsFunc(definition.Options, isVolatileDefault) {
				d.Unsteady = true
			} else if column.Unsteady {
				d.Stamps = append(d.Stamps, column.Name)
			}
		}
		for _, constraint := range spec.NewConstraints {
			d.addConstraint(constraint)
		}
	}
}

func (d *definer) addColumn(definition *tidb.ColumnDef) catalog.Column {
	name, t := definition.Name.Name.O, definition.Tp
	collation := cmp.Or(t.GetCollate(), d.collation)
	if tidbmysql.HasBinaryFlag(t.GetFlag()) && t.GetCharset() != "binary" {
		collation = "utf8mb4_bin"
	}
	for _, option := range definition.Options {
		if option.Tp == tidb.ColumnOptionCollate {
			collation = option.StrValue
		}
	}
	kind, spelled := types.TypeToStr(t.GetType(), t.GetCharset()), t.CompactStr()
	if kind == "binary" && t.GetFlen() == uuidStandInLength {
		kind, spelled = "uuid", "uuid"
	}
	column := Column(name, kind, tidbmysql.HasUnsignedFlag(t.GetFlag()), max(t.GetFlen(), 0), collation)
	column.Type = spelled
	if tidbmysql.HasUnsignedFlag(t.GetFlag()) {
		column.Type += " unsigned"
	}
	for _, option := range definition.Options {
		switch option.Tp {
		case tidb.ColumnOptionNotNull:
			column.NotNull = true
		case tidb.ColumnOptionAutoIncrement:
			column.Auto, column.NotNull = true, true
		case tidb.ColumnOptionGenerated:
			column.Computed = true
		case tidb.ColumnOptionOnUpdate:
			column.Unsteady = true
		case tidb.ColumnOptionDefaultValue:
			_, constant := option.Expr.(tidb.ValueExpr)
			column.Unsteady = column.Unsteady || !constant
		case tidb.ColumnOptionPrimaryKey, tidb.ColumnOptionUniqKey:
			d.addUnique("", option.Tp == tidb.ColumnOptionPrimaryKey, []string{column.Name})
		case tidb.ColumnOptionReference:
			if d.mode.Maria || d.mode.Version >= 90000 { // MySQL 8 ignores it here
				d.addForeignKey("", []string{column.Name}, option.Refer)
			}
		}
	}
	d.table.Columns = append(d.table.Columns, column)
	return column
}

func keyColumns(parts []*tidb.IndexPartSpecification) []string {
	columns := make([]string, len(parts))
	for i, part := range parts {
		if part.Column != nil && part.Length <= 0 {
			columns[i] = part.Column.Name.L
		}
	}
	return columns
}

func (d *definer) addConstraint(constraint *tidb.Constraint) {
	switch constraint.Tp {
	case tidb.ConstraintPrimaryKey, tidb.ConstraintUniq, tidb.ConstraintUniqKey, tidb.ConstraintUniqIndex:
		d.addUnique(constraint.Name, constraint.Tp == tidb.ConstraintPrimaryKey, keyColumns(constraint.Keys))
	case tidb.ConstraintForeignKey:
		d.addForeignKey(constraint.Name, keyColumns(constraint.Keys), constraint.Refer)
	}
}

func (d *definer) addUnique(name string, primary bool, columns []string) {
	if primary {
		name = "PRIMARY"
	}
	d.table.Indexes = append(d.table.Indexes, catalog.Index{Name: cmp.Or(name, columns[0]), Columns: columns,
		Descending: make([]bool, len(columns)), Primary: primary, Unique: true, Ordered: true})
}

func (d *definer) addForeignKey(name string, columns []string, to *tidb.ReferenceDef) {
	table := d.name(to.Table)
	table.Schema = cmp.Or(table.Schema, d.table.Name.Schema)
	d.table.ForeignKeys = append(d.table.ForeignKeys, catalog.ForeignKey{Name: name, Columns: columns, Table: table,
		References: keyColumns(to.IndexPartSpecifications), Rewrites: Rewrites(to.OnUpdate.ReferOpt.String(), to.OnDelete.ReferOpt.String())})
}

// ForeignStorage returns a storage engine's name, unless it is InnoDB.
func ForeignStorage(engine string) string {
	if strings.EqualFold(engine, "InnoDB") || strings.EqualFold(engine, "innobase") {
		return ""
	}
	return engine
}

// Rewrites reports whether a foreign key with these actions may change its columns.
func Rewrites(onUpdate, onDelete string) bool {
	return onUpdate == "CASCADE" || strings.HasPrefix(onUpdate, "SET") || strings.HasPrefix(onDelete, "SET")
}

// isVolatileDefault reads an option whose expression the simplifier has replaced.
func isVolatileDefault(option *tidb.ColumnOption) bool {
	call, isCall := option.Expr.(*tidb.FuncCallExpr)
	_, isConstant := option.Expr.(tidb.ValueExpr)
	return option.Tp == tidb.ColumnOptionDefaultValue && !isConstant && (!isCall || call.FnName.L != clockExpression)
}
