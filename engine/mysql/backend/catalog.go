package backend

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"riffle/engine/mysql/grammar"
	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

var systemSchemas = []string{"information_schema", "mysql", "performance_schema", "riffle", "sys"}

// hiddenView stands for the query of a view that the login may not read. No planner takes it for a query.
const hiddenView = "GRANT SHOW VIEW"

func (c *Conn) fold(name string) string {
	if c.defaults.foldTables {
		return strings.ToLower(name)
	}
	return name
}

// loader builds a catalog from the rows of information_schema.
type loader struct {
	*catalog.Catalog
	conn      *Conn
	variables []string
}

// loadCatalog reads all but the locked tables.
func (c *Conn) loadCatalog(locked []catalog.Name) (*catalog.Catalog, error) {
	l := loader{conn: c, Catalog: &catalog.Catalog{
		DefaultSchema: c.fold(c.database), SystemSchemas: systemSchemas,
		Tables: map[catalog.Name]*catalog.Table{}, Functions: grammar.BuiltIns(),
	}}
	for _, table := range locked {
		l.Locked = append(l.Locked, l.name(table.Schema, table.Name))
	}
	usable := "is_visible = 'YES'"
	if c.server.Maria {
		usable = "ignored = 'NO'"
	}
	// Each view is read by itself: MariaDB joins them without an index.
	for _, step := range []struct {
		columns, from, schema, order string
		add                          func(row []string)
	}{
		{"table_name, column_name, data_type, column_type, is_nullable, character_maximum_length, collation_name, extra, column_default",
			"columns", "table_schema", "ordinal_position", l.addColumn},
		{"table_name, index_name, column_name, sub_part, collation, non_unique, index_type = 'BTREE' AND " + usable,
			"statistics", "table_schema", "index_name, seq_in_index", l.addIndexPart},
		{"table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name",
			"key_column_usage", "table_schema", "constraint_name, ordinal_position", l.addForeignKeyPart},
		{"table_name, constraint_name, update_rule, delete_rule",
			"referential_constraints", "constraint_schema", "constraint_name", l.addActions},
		{"table_name, engine", "tables", "table_schema", "table_name", l.addEngine},
		{"table_name, view_definition, security_type", "views", "table_schema", "table_name", l.addView},
		{"event_object_table, action_statement, trigger_name, sql_mode", "triggers", "event_object_schema", "trigger_name", l.addTrigger},
		{"routine_name, routine_definition, is_deterministic, sql_mode", "routines", "routine_schema", "routine_name", l.addRoutine},
	} {
		name, _, _ := strings.Cut(step.columns, ",")
		others, args := leavingOut(locked, step.schema, name)
		if step.from == "routines" {
			others, args = "", nil
		}
		rows, err := c.table("SELECT "+step.schema+", "+step.columns+" FROM information_schema."+step.from+
			" WHERE "+inUserSchemas(step.schema)+others+" ORDER BY "+step.order+noLimit, args...)
		if err == nil {
			err = checkListing(c)
		}
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			step.add(row)
		}
	}
	// Not every login may list the loadable functions.
	loadable, err := c.table("SELECT name, type FROM mysql.func" + noLimit)
	if err != nil && c.Broken() {
		return nil, err
	}
	for _, row := range loadable {
		effects := catalog.Volatile
		if row[1] == "aggregate" {
			effects = catalog.Aggregate
		}
		l.addFunction(row[0], catalog.Function{Effects: effects})
	}
	slices.Sort(l.variables)
	variables := slices.Compact(l.variables)
	c.dialer.storedVariables.Store(&variables)
	return l.Catalog, nil
}

func (l *loader) name(schema, table string) catalog.Name {
	return catalog.Name{Schema: l.conn.fold(schema), Name: l.conn.fold(table)}
}

// table finds or adds the table that a row's first two cells name.
func (l *loader) table(row []string) *catalog.Table {
	name := l.name(row[0], row[1])
	if l.Tables[name] == nil {
		l.Tables[name] = &catalog.Table{Name: name}
	}
	return l.Tables[name]
}

func (l *loader) addEngine(row []string) {
	if table := l.Tables[l.name(row[0], row[1])]; table != nil {
		table.ForeignStorage = grammar.ForeignStorage(row[2])
	}
}

func (l *loader) addColumn(row []string) {
	extra, value := strings.ToLower(row[8]), row[9]
	length, _ := strconv.ParseInt(row[6], 10, 64)
	column := grammar.Column(row[2], row[3], strings.Contains(row[4], "unsigned"), int(min(length, math.MaxInt32)), row[7])
	column.Type, column.NotNull, column.Order = row[4], row[5] == "NO", row[7]
	column.Auto, column.Hidden = strings.Contains(extra, "auto_increment"), strings.Contains(extra, "invisible")
	column.Computed = strings.Contains(extra, " generated") && !strings.HasPrefix(extra, "default_generated")
	// MariaDB quotes a constant default; MySQL marks one that is not constant.
	isExpression := strings.Contains(extra, "default_generated") || l.conn.server.Maria && !strings.HasPrefix(value, "'")
	column.DrawsSequence = isExpression && strings.Contains(strings.ToLower(value), "nextval(")
	column.Restamped = strings.Contains(extra, "on update")
	column.Unsteady = column.Restamped || isExpression && grammar.IsUnsteady(value)
	switch {
	case value == "" || l.conn.server.Maria && value == "NULL":
	case l.conn.server.Maria:
		column.Default = value
	case isExpression:
		column.Default = strings.NewReplacer(`\\`, `\`, `\'`, `'`).Replace(value)
	default:
		column.Default = string(wire.AppendBytesLiteral(nil, baseCharset, []byte(value)))
	}
	table := l.table(row)
	table.Columns = append(table.Columns, column)
}

func (l *loader) addIndexPart(row []string) {
	table, name, column := l.table(row), row[2], strings.ToLower(row[3])
	if n := len(table.Indexes); n == 0 || table.Indexes[n-1].Name != name {
		table.Indexes = append(table.Indexes, catalog.Index{Name: name, Primary: name == "PRIMARY", Unique: row[6] == "0", Ordered: row[7] == "1"})
	}
	if row[4] != "" {
		column = ""
	}
	index := &table.Indexes[len(table.Indexes)-1]
	index.Columns, index.Descending = append(index.Columns, column), append(index.Descending, row[5] == "D")
}

func (l *loader) addForeignKeyPart(row []string) {
	if row[5] == "" {
		return
	}
	table := l.table(row)
	if n := len(table.ForeignKeys); n == 0 || table.ForeignKeys[n-1].Name != row[2] {
		table.ForeignKeys = append(table.ForeignKeys, catalog.ForeignKey{Name: row[2], Table: l.name(row[4], row[5])})
	}
	key := &table.ForeignKeys[len(table.ForeignKeys)-1]
	key.Columns, key.References = append(key.Columns, strings.ToLower(row[3])), append(key.References, strings.ToLower(row[6]))
}

func (l *loader) addActions(row []string) {
	keys := l.table(row).ForeignKeys
	for i := range keys {
		if keys[i].Name == row[2] {
			keys[i].Rewrites = grammar.Rewrites(row[3], row[4])
		}
	}
}

func (l *loader) addView(row []string) {
	view := l.table(row)
	view.View, view.AsInvoker = cmp.Or(row[2], hiddenView), row[3] == "INVOKER"
}

func (l *loader) addTrigger(row []string) {
	if strings.HasPrefix(row[3], grammar.FeedTriggerPrefix) {
		return
	}
	table := l.table(row)
	table.Triggers = table.Triggers.With(l.readCode(row[2], row[4]))
	table.Triggers.Assigns = sqltext.AddNewFields(table.Triggers.Assigns, row[2], l.conn.mode(row[4], baseCharset))
}

func (l *loader) addRoutine(row []string) {
	code := l.readCode(row[2], row[4])
	if row[3] != "YES" {
		code.Effects |= catalog.Volatile
	}
	l.addFunction(row[1], code)
}

func (l *loader) addFunction(name string, code catalog.Function) {
	name = strings.ToLower(name)
	code.Effects |= catalog.UserDefined
	if known := l.Functions[name]; known != nil && known.Effects&catalog.Aggregate != 0 {
		code.Effects |= catalog.Namesake
	}
	l.Functions[name] = l.Functions[name].With(code)
}

var userVariable = regexp.MustCompile("(?:^|[^@\\w'`])(@(?:[\\w$.]{1,64}|`[^`]{1,64}`))")

// readCode reads a body under the sql_mode that it was written in.
func (l *loader) readCode(body, modes string) catalog.Function {
	if body == "" || hasMode(modes, "ORACLE") { // a login that may not read it gets none
		return grammar.Unreadable(body)
	}
	// Strings are searched too, since code may run them.
	for _, match := range userVariable.FindAllStringSubmatch(body, -1) {
		l.variables = append(l.variables, match[1])
	}
	mode := l.conn.mode(modes, baseCharset)
	code := grammar.ReadCode(body, mode)
	code.Sources = sqltext.Sources(body, mode)
	if code.Effects&catalog.Writes != 0 {
		code.Changes = catalog.ReadChanges(body, mode)
	}
	return code
}
