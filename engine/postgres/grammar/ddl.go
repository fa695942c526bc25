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

// schemaChange classifies DDL. What is not listed here is refused.
func schemaChange(node *pg.Node, st *sqltext.Statement) (*ast.Command, error) {
	cmd := &ast.Command{Kind: ast.Schema, OnServer: isOnServer(node), ChangesLogins: changesLogins(node)}
	switch n := node.Node.(type) {
	case *pg.Node_CreateStmt:
		creates(cmd, n.CreateStmt.Relation)
		for _, parent := range n.CreateStmt.InhRelations {
			cmd.Parents = append(cmd.Parents, nameOf(parent.GetRangeVar()))
		}
		cmd.Tables = cmd.Parents
	case *pg.Node_CreateForeignTableStmt:
		creates(cmd, n.CreateForeignTableStmt.BaseStmt.GetRelation())
	case *pg.Node_ViewStmt:
		creates(cmd, n.ViewStmt.View)
		if cmd.Temporary {
			cmd.Reads = tablesIn(n.ViewStmt.Query) // it is not in the catalog, so it would read the first shard alone
		}
	case *pg.Node_CreateSeqStmt:
		if isTemporary(n.CreateSeqStmt.Sequence) {
			creates(cmd, n.CreateSeqStmt.Sequence)
		}
	case *pg.Node_CreateTableAsStmt:
		if n.CreateTableAsStmt.Query.GetExecuteStmt() != nil {
			return nil, refuse(st, "prepared statements live in Riffle, not on the shards", "write the query in place of EXECUTE")
		}
		cmd = createAs(n.CreateTableAsStmt.Into, n.CreateTableAsStmt.Query)
		if n.CreateTableAsStmt.Into.SkipData && n.CreateTableAsStmt.Objtype != pg.ObjectType_OBJECT_MATVIEW {
			cmd.Reads, cmd.Code = nil, catalog.Function{}
		}
	case *pg.Node_RefreshMatViewStmt:
		cmd.Kind, cmd.Verb, cmd.Writes, cmd.Tables = ast.OnTables, "REFRESH MATERIALIZED VIEW", true, tablesIn(node)
		cmd.Reads = cmd.Tables
	case *pg.Node_IndexStmt:
		cmd.Tables, cmd.NoTransaction = tablesIn(node), n.IndexStmt.Concurrent
		if n.IndexStmt.Concurrent && n.IndexStmt.Unique {
			cmd.Defines = []catalog.Table{{Name: nameOf(n.IndexStmt.Relation), Indexes: []catalog.Index{uniqueIndex(n.IndexStmt)}}}
		}
	case *pg.Node_AlterTableStmt:
		alterTable(cmd, n.AlterTableStmt)
	case *pg.Node_DropStmt:
		drop(cmd, n.DropStmt)
	case *pg.Node_RenameStmt:
		return rename(cmd, n.RenameStmt, st)
	case *pg.Node_AlterObjectSchemaStmt:
		cmd.Tables = tablesIn(node)
		cmd.Renames = isTable(n.AlterObjectSchemaStmt.ObjectType)
	case *pg.Node_CreateSchemaStmt:
		for _, element := range n.CreateSchemaStmt.SchemaElts {
			if table := element.GetCreateStmt(); table != nil {
				cmd.Creates = append(cmd.Creates, catalog.Name{Schema: n.CreateSchemaStmt.Schemaname, Name: table.Relation.Relname})
			}
		}
	case *pg.Node_CreateFunctionStmt:
		return function(cmd, n.CreateFunctionStmt)
	case *pg.Node_CommentStmt:
		cmd.Tables = relationOf(n.CommentStmt.Objtype, n.CommentStmt.Object)
	case *pg.Node_CreateTrigStmt:
		cmd.Tables = []catalog.Name{nameOf(n.CreateTrigStmt.Relation)}
	case *pg.Node_RuleStmt:
		cmd.Tables = []catalog.Name{nameOf(n.RuleStmt.Relation)}
	case *pg.Node_CreatePolicyStmt:
		cmd.Tables = []catalog.Name{nameOf(n.CreatePolicyStmt.Table)}
	case *pg.Node_AlterPolicyStmt:
		cmd.Tables = []catalog.Name{nameOf(n.AlterPolicyStmt.Table)}
	case *pg.Node_AlterSeqStmt, *pg.Node_GrantStmt, *pg.Node_CreateStatsStmt, *pg.Node_AlterOwnerStmt, *pg.Node_AlterObjectDependsStmt:
		cmd.Tables = tablesIn(node)

	case *pg.Node_CompositeTypeStmt, *pg.Node_CreateEnumStmt, *pg.Node_CreateRangeStmt, *pg.Node_CreateDomainStmt, *pg.Node_DefineStmt,
		*pg.Node_AlterEnumStmt, *pg.Node_AlterDomainStmt, *pg.Node_AlterTypeStmt, *pg.Node_AlterCollationStmt, *pg.Node_AlterStatsStmt,
		*pg.Node_AlterFunctionStmt, *pg.Node_AlterOperatorStmt, *pg.Node_CreateCastStmt, *pg.Node_CreateConversionStmt,
		*pg.Node_CreateOpClassStmt, *pg.Node_CreateOpFamilyStmt, *pg.Node_AlterOpFamilyStmt, *pg.Node_CreateAmStmt,
		*pg.Node_CreateTransformStmt, *pg.Node_CreatePlangStmt, *pg.Node_AlterTsdictionaryStmt, *pg.Node_AlterTsconfigurationStmt,
		*pg.Node_CreateExtensionStmt, *pg.Node_AlterExtensionStmt, *pg.Node_AlterExtensionContentsStmt,
		*pg.Node_CreateEventTrigStmt, *pg.Node_AlterEventTrigStmt, *pg.Node_SecLabelStmt,
		*pg.Node_CreateRoleStmt, *pg.Node_AlterRoleStmt, *pg.Node_AlterRoleSetStmt, *pg.Node_DropRoleStmt, *pg.Node_GrantRoleStmt,
		*pg.Node_AlterDefaultPrivilegesStmt, *pg.Node_ReassignOwnedStmt, *pg.Node_DropOwnedStmt,
		*pg.Node_CreateFdwStmt, *pg.Node_AlterFdwStmt, *pg.Node_CreateForeignServerStmt, *pg.Node_AlterForeignServerStmt,
		*pg.Node_CreateUserMappingStmt, *pg.Node_AlterUserMappingStmt, *pg.Node_DropUserMappingStmt, *pg.Node_ImportForeignSchemaStmt,
		*pg.Node_CreatePublicationStmt, *pg.Node_AlterPublicationStmt:
	default:
		return nil, refuseOnServer(st)
	}
	return cmd, nil
}

func isOnServer(node *pg.Node) bool {
	switch n := node.Node.(type) {
	case *pg.Node_CreateRoleStmt, *pg.Node_AlterRoleStmt, *pg.Node_AlterRoleSetStmt, *pg.Node_DropRoleStmt, *pg.Node_GrantRoleStmt:
		return true
	case *pg.Node_RenameStmt:
		return isShared(n.RenameStmt.RenameType)
	case *pg.Node_GrantStmt:
		return isShared(n.GrantStmt.Objtype)
	case *pg.Node_CommentStmt:
		return isShared(n.CommentStmt.Objtype)
	}
	return false
}

// changesLogins counts the right to search a schema, which Riffle keeps with a session's settings. The server keeps no other right.
func changesLogins(node *pg.Node) bool {
	switch n := node.Node.(type) {
	case *pg.Node_AlterRoleStmt, *pg.Node_AlterRoleSetStmt, *pg.Node_DropRoleStmt, *pg.Node_GrantRoleStmt, *pg.Node_ReassignOwnedStmt, *pg.Node_DropOwnedStmt:
		return true
	case *pg.Node_RenameStmt:
		return n.RenameStmt.RenameType == pg.ObjectType_OBJECT_ROLE
	case *pg.Node_GrantStmt:
		return n.GrantStmt.Objtype == pg.ObjectType_OBJECT_SCHEMA || n.GrantStmt.Objtype == pg.ObjectType_OBJECT_DATABASE
	case *pg.Node_AlterOwnerStmt:
		return n.AlterOwnerStmt.ObjectType == pg.ObjectType_OBJECT_SCHEMA || n.AlterOwnerStmt.ObjectType == pg.ObjectType_OBJECT_DATABASE
	}
	return false
}

func isShared(kind pg.ObjectType) bool {
	return slices.Contains([]pg.ObjectType{pg.ObjectType_OBJECT_ROLE, pg.ObjectType_OBJECT_DATABASE, pg.ObjectType_OBJECT_TABLESPACE, pg.ObjectType_OBJECT_PARAMETER_ACL}, kind)
}

// uniqueIndex describes an index that cannot be checked and then rolled back. Without a name, it has the server's likely one.
func uniqueIndex(n *pg.IndexStmt) catalog.Index {
	index, words := catalog.Index{Unique: true, Partial: n.WhereClause != nil}, []string{n.Relation.Relname}
	for _, param := range n.IndexParams {
		name := param.GetIndexElem().GetName()
		index.Columns, words = append(index.Columns, name), append(words, cmp.Or(name, "expr"))
	}
	index.Name = cmp.Or(n.Idxname, strings.Join(append(words, "idx"), "_"))
	return index
}

func refuseOnServer(st *sqltext.Statement) error {
	return refuse(st, "it acts on a whole server or database, and Riffle serves one database made of several", "run it on each shard directly")
}

func creates(cmd *ast.Command, relation *pg.RangeVar) {
	cmd.Creates = []catalog.Name{nameOf(relation)}
	if isTemporary(relation) {
		cmd.Kind, cmd.Temporary, cmd.Pins = ast.OnFirstShard, true, true
	}
}

// createAs is CREATE TABLE AS, CREATE MATERIALIZED VIEW and SELECT INTO.
func createAs(into *pg.IntoClause, query *pg.Node) *ast.Command {
	cmd := &ast.Command{Kind: ast.Schema, Verb: "SELECT", Code: codeIn(query)}
	creates(cmd, into.Rel)
	walk(query, func(part proto.Message) {
		if relation, ok := part.(*pg.RangeVar); ok && relation != into.Rel {
			cmd.Reads = append(cmd.Reads, nameOf(relation))
		}
	})
	return cmd
}

// steadyFunctions are common ones that give every shard the same value. Any other call may not.
var steadyFunctions = []string{
	"abs", "array_to_string", "btrim", "ceil", "concat", "date_trunc", "decode", "encode", "extract", "floor", "json_build_array",
	"json_build_object", "jsonb_build_array", "jsonb_build_object", "left", "length", "lower", "lpad", "ltrim", "md5", "regexp_replace",
	"replace", "right", "round", "rpad", "rtrim", "split_part", "string_to_array", "substr", "substring", "timezone", "to_char",
	"to_date", "to_json", "to_jsonb", "to_number", "to_timestamp", "to_tsvector", "trunc", "upper",
}

var objectNameTypes = []string{"regclass", "regtype", "regproc", "regprocedure", "regoper", "regoperator", "regnamespace", "regrole", "regcollation"}

var serialTypes = []string{"smallserial", "serial", "bigserial", "serial2", "serial4", "serial8"}

var clockFunctions = []string{"now", "transaction_timestamp", "statement_timestamp"}

// variance reports whether a column's definition may fill existing rows from the statement's time, or otherwise differently on each shard.
func variance(column *pg.ColumnDef) (clock, unsteady bool) {
	fills := []*pg.Node{column.GetRawDefault()}
	for _, node := range column.GetConstraints() {
		switch constraint := node.GetConstraint(); constraint.GetContype() {
		case pg.ConstrType_CONSTR_IDENTITY:
			return false, true
		case pg.ConstrType_CONSTR_DEFAULT:
			fills = append(fills, constraint.RawExpr)
		}
	}
	isObjectName := func(t *pg.TypeName) bool { return slices.Contains(objectNameTypes, nameIn(t.GetNames()).Name) }
	for _, fill := range fills {
		walk(fill, func(part proto.Message) {
			switch n := part.(type) {
			case *pg.SQLValueFunction:
				isClock := n.Op <= pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP_N
				clock, unsteady = clock || isClock, unsteady || !isClock
			case *pg.FuncCall:
				name := nameIn(n.Funcname).Name
				isClock := slices.Contains(clockFunctions, name)
				clock, unsteady = clock || isClock, unsteady || !isClock && !slices.Contains(steadyFunctions, name)
			case *pg.TypeCast: // each shard has its own OIDs
				unsteady = unsteady || isObjectName(n.TypeName) && !isObjectName(column.GetTypeName())
			case *pg.A_Const:
				unsteady = unsteady || n.GetSval().GetSval() == "now"
			}
		})
	}
	return clock, unsteady || slices.Contains(serialTypes, nameIn(column.GetTypeName().GetNames()).Name)
}

func alterTable(cmd *ast.Command, n *pg.AlterTableStmt) {
	cmd.Tables = []catalog.Name{nameOf(n.Relation)}
	for _, node := range n.Cmds {
		switch change := node.GetAlterTableCmd(); change.GetSubtype() {
		case pg.AlterTableType_AT_AddColumn:
			clock, unsteady := variance(change.Def.GetColumnDef())
			if cmd.Unsteady = cmd.Unsteady || unsteady; clock {
				cmd.Stamps = append(cmd.Stamps, change.Def.GetColumnDef().GetColname())
			}
		case pg.AlterTableType_AT_AlterColumnType:
			clock, unsteady := variance(change.Def.GetColumnDef())
			cmd.Unsteady = cmd.Unsteady || clock || unsteady
			cmd.Alters = append(cmd.Alters, change.Name)
			if onlyCasts(change) {
				cmd.Converts = append(cmd.Converts, change.Name)
			}
		case pg.AlterTableType_AT_DropColumn:
			cmd.Alters = append(cmd.Alters, change.Name)
		case pg.AlterTableType_AT_AttachPartition, pg.AlterTableType_AT_DetachPartition, pg.AlterTableType_AT_AddInherit, pg.AlterTableType_AT_DropInherit:
			cmd.Tables = append(cmd.Tables, tablesIn(change.Def)...)
			cmd.NoTransaction = change.Def.GetPartitionCmd().GetConcurrent()
		}
	}
}

// onlyCasts reports whether ALTER COLUMN … TYPE has no USING, or one that casts the column to that very type.
func onlyCasts(change *pg.AlterTableCmd) bool {
	column := change.Def.GetColumnDef()
	using := column.GetRawDefault()
	if cast := using.GetTypeCast(); cast != nil && slices.Equal(partsOf(cast.TypeName.Names), partsOf(column.GetTypeName().GetNames())) &&
		slices.EqualFunc(cast.TypeName.Typmods, column.TypeName.Typmods, func(a, b *pg.Node) bool {
			return a.GetAConst().GetIval().GetIval() == b.GetAConst().GetIval().GetIval()
		}) {
		using = cast.Arg
	}
	return using == nil || slices.Equal(partsOf(using.GetColumnRef().GetFields()), []string{change.Name})
}

func isTable(kind pg.ObjectType) bool {
	return kind == pg.ObjectType_OBJECT_TABLE || kind == pg.ObjectType_OBJECT_VIEW ||
		kind == pg.ObjectType_OBJECT_MATVIEW || kind == pg.ObjectType_OBJECT_FOREIGN_TABLE
}

func isRelation(kind pg.ObjectType) bool {
	return isTable(kind) || kind == pg.ObjectType_OBJECT_INDEX || kind == pg.ObjectType_OBJECT_SEQUENCE
}

// relationOf gives the relation that an object is, or is a part of, if any.
func relationOf(kind pg.ObjectType, object *pg.Node) []catalog.Name {
	parts := object.GetList().GetItems()
	switch kind {
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_TABCONSTRAINT, pg.ObjectType_OBJECT_TRIGGER, pg.ObjectType_OBJECT_RULE, pg.ObjectType_OBJECT_POLICY:
		return []catalog.Name{nameIn(parts[:max(0, len(parts)-1)])}
	}
	if isRelation(kind) {
		return []catalog.Name{nameIn(parts)}
	}
	return nil
}

func drop(cmd *ast.Command, n *pg.DropStmt) {
	cmd.Drops, cmd.NoTransaction = isRelation(n.RemoveType), n.Concurrent
	temporary := true
	for _, object := range n.Objects {
		cmd.Tables = append(cmd.Tables, relationOf(n.RemoveType, object)...)
		temporary = temporary && nameIn(object.GetObjectWithArgs().GetObjname()).Schema == "pg_temp"
	}
	if temporary {
		cmd.Kind = ast.OnFirstShard
	}
}

func rename(cmd *ast.Command, n *pg.RenameStmt, st *sqltext.Statement) (*ast.Command, error) {
	switch n.RenameType {
	case pg.ObjectType_OBJECT_DATABASE, pg.ObjectType_OBJECT_TABLESPACE, pg.ObjectType_OBJECT_SUBSCRIPTION:
		return nil, refuseOnServer(st)
	case pg.ObjectType_OBJECT_COLUMN:
		cmd.Alters = []string{n.Subname}
	}
	if n.Relation != nil {
		cmd.Tables = []catalog.Name{nameOf(n.Relation)}
	}
	if cmd.Renames = isTable(n.RenameType); cmd.Renames {
		cmd.Creates = []catalog.Name{{Schema: n.Relation.Schemaname, Name: n.Newname}}
	}
	return cmd, nil
}

// function treats a temporary function as a block: the catalog will not know it, so its body is judged now.
func function(cmd *ast.Command, n *pg.CreateFunctionStmt) (*ast.Command, error) {
	if nameIn(n.Funcname).Schema != "pg_temp" {
		return cmd, nil
	}
	cmd.Kind, cmd.Pins, cmd.Code = ast.Block, true, codeIn(n.SqlBody)
	if n.SqlBody == nil {
		code := ReadCode(textOption(n.Options, "as"), textOption(n.Options, "language"))
		cmd.Code = code.Function
		if code.steps != nil {
			return nil, sqlerr.Refuse("cannot create a temporary function that changes the schema",
				"it would run on the first shard alone", "send the changes as statements")
		}
	}
	return cmd, nil
}
