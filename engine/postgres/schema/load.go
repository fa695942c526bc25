// Package schema reads Postgres's system catalogs.
package schema

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/engine/postgres/grammar"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

var systemSchemas = []string{"information_schema", "pg_catalog", "pg_toast", "riffle"}

// Load reads the schema, in a transaction whose search path is empty. defaultPath is that of a new session.
// variables are the custom settings that stored code assigns.
func Load(conn db.Conn, defaultPath []string, texts *Texts) (cat *catalog.Catalog, variables []string, err error) {
	l := &loader{
		Catalog: catalog.Catalog{
			DefaultSchema: "public",
			SystemSchemas: slices.Clone(systemSchemas),
			Tables:        map[catalog.Name]*catalog.Table{},
			Functions:     connectionViews(),
			Definitions:   map[string][]catalog.Definition{},
			OnUse:         map[string][]string{},
			OnWrite:       map[string][]string{"pg_settings": {"set_config"}},
		},
		byOID: map[string]*catalog.Table{},
		texts: texts.begin(),
	}
	steps := []struct {
		sql  string
		take func(oid string, object []byte) error
	}{
		{schemasSQL, decoding(func(_ string, schemas []string) {
			if i := slices.IndexFunc(defaultPath, func(s string) bool { return slices.Contains(schemas, s) }); i >= 0 {
				l.DefaultSchema = defaultPath[i]
			}
		})},
		{printedUnderSQL, decoding(func(_ string, values map[string][]string) { l.printedUnder = values })},
		{tablesSQL, decoding(l.addTable)},
		{columnsSQL, decoding(l.addColumn)},
		{indexesSQL, decoding(l.addIndex)},
		{foreignKeysSQL, decoding(l.addForeignKey)},
		{builtInsSQL, decoding(l.addBuiltIn)},
		{functionsSQL, decoding(l.addFunction)},
		{attachedCodeSQL, decoding(l.addAttachedCode)},
		{policiesSQL, decoding(l.addCondition)},
		{impliedSQL, decoding(func(_ string, row impliedRow) { l.OnUse[row.Name] = row.Implies })},
		{definitionsSQL, decoding(l.addDefinition)},
		{fieldsSQL, decoding(func(_ string, names []string) { l.Fields = names })},
		{eventTriggersSQL, decoding(func(_ string, name string) { l.OnSchemaChange = append(l.OnSchemaChange, name) })},
		{checksSQL, decoding(l.addCheck)},
	}
	replies := make([]db.Rows, len(steps))
	for i, step := range steps {
		query := &db.Query{SQL: step.sql}
		if strings.Contains(step.sql, "$1") {
			query.Args = []db.Value{{Data: l.texts.digests()}}
		}
		replies[i] = conn.Start(query)
	}
	for i, step := range steps {
		_, stepErr := db.Each(replies[i], func(row db.Row) error { return step.take(string(row[0]), row[1]) })
		if err == nil {
			err = stepErr
		}
	}
	if err != nil {
		return nil, nil, err
	}
	texts.keep(l.texts)
	slices.Sort(l.StatefulChecks)
	slices.Sort(l.variables)
	return &l.Catalog, slices.Compact(l.variables), nil
}

func decoding[T any](add func(oid string, object T)) func(string, []byte) error {
	return func(oid string, text []byte) error {
		var object T
		err := json.Unmarshal(text, &object)
		if err == nil {
			add(oid, object)
		}
		return err
	}
}

type loader struct {
	catalog.Catalog
	byOID        map[string]*catalog.Table
	variables    []string
	texts        reading
	printedUnder map[string][]string
}

func (l *loader) addTable(oid string, table *catalog.Table) {
	if table.View = l.texts.text(table.View); table.View != "" {
		l.noteViewNeeds(table)
	}
	l.Tables[table.Name], l.byOID[oid] = table, table
}

// table gives a throwaway for one that was created since the tables were read, as can happen under READ COMMITTED.
func (l *loader) table(oid string) *catalog.Table {
	if table := l.byOID[oid]; table != nil {
		return table
	}
	return &catalog.Table{}
}

var timeConstant = regexp.MustCompile(`'::(date|time|ts)`)

type columnRow struct {
	catalog.Column
	Base     db.TypeID
	BaseName string
	Modifier int
}

func (l *loader) addColumn(oid string, row columnRow) {
	const lengthOffset = 4 // a string type's modifier counts its header
	column := row.Column
	switch row.Base {
	case datum.Int2:
		column.Class, column.Max = catalog.Integer, math.MaxInt16
	case datum.Int4:
		column.Class, column.Max = catalog.Integer, math.MaxInt32
	case datum.Int8:
		column.Class, column.Max = catalog.Integer, math.MaxInt64
	case datum.UUID:
		column.Class = catalog.UUID
	case datum.Text, datum.Varchar, datum.Bpchar:
		column.Class, column.Length, column.PadSpace = catalog.Text, max(0, row.Modifier-lengthOffset), row.Base == datum.Bpchar
	}
	if row.BaseName == "citext" {
		column.Class, column.Folds = catalog.Text, true
	}
	// A time among a default's constants may have been written 'now'.
	column.Unsteady = (column.Unsteady || timeConstant.MatchString(column.Default)) && !column.Auto
	table := l.table(oid)
	table.Columns = append(table.Columns, column)
}

func (l *loader) addIndex(oid string, index catalog.Index) {
	table := l.table(oid)
	table.Indexes = append(table.Indexes, index)
}

func (l *loader) addForeignKey(oid string, key catalog.ForeignKey) {
	table := l.table(oid)
	table.ForeignKeys = append(table.ForeignKeys, key)
}

type codeRow struct {
	Name, Language, Body string
	Deparsed             string // what comes before Body, as the function deparsed gives it
	Kind, Volatility     string // as in pg_proc
	SetReturning         bool
	Namesake             bool
	PassesCursor         bool   // it takes or gives a refcursor
	Library              string // a compiled function's
	Packaged             bool   // it is part of an extension
	Internal             bool   // only the server can call it
	Operators            []string
	OnTruncate           bool
	Deferred             bool
	SparesChanges        bool              // no UPDATE or DELETE fires it
	MakesRow             bool              // the row that the trigger returns is the one that is stored
	Facts                map[string]string // what a trigger is told of its table
	Arguments            []string          // a trigger's
}

func (row codeRow) effects() (effects catalog.Effects) {
	if row.Kind == "a" {
		effects |= catalog.Aggregate
	}
	if row.Namesake {
		effects |= catalog.Namesake
	}
	if row.SetReturning {
		effects |= catalog.SetReturning
	}
	if row.Volatility == "v" {
		effects |= catalog.Volatile
	}
	if row.PassesCursor {
		effects |= catalog.PassesCursor | catalog.FirstShard // where FETCH looks for it
	}
	return effects
}

func (l *loader) addBuiltIn(_ string, row codeRow) {
	if effects := row.effects() | builtInEffects(row.Name); effects != 0 {
		l.Functions[row.Name] = l.Functions[row.Name].With(catalog.Function{Effects: effects})
	}
}

func (l *loader) addFunction(_ string, row codeRow) {
	code := l.read(row)
	if code.Effects |= row.effects(); code.Effects == 0 && len(code.Mentions) == 0 {
		return
	}
	code.Effects |= catalog.UserDefined
	for _, name := range append(row.Operators, row.Name) {
		l.Functions[name] = l.Functions[name].With(code)
	}
}

func (l *loader) addAttachedCode(oid string, row codeRow) {
	table, code := l.table(oid), l.read(row)
	if table.Triggers = row.addTrigger(table.Triggers, code); !row.SparesChanges {
		table.OnChange = row.addTrigger(table.OnChange, code)
	} else if table.OnChange == nil {
		table.OnChange = &catalog.Function{}
	}
	if row.Deferred {
		table.Deferred = table.Deferred.With(code)
	}
	if row.OnTruncate {
		table.OnTruncate = table.OnTruncate.With(code)
	}
}

func (l *loader) addCondition(oid string, condition catalog.Condition) {
	table := l.table(oid)
	condition.SQL = l.texts.text(condition.SQL)
	table.Conditions = append(table.Conditions, condition)
	table.Policies = table.Policies.With(l.read(codeRow{Language: "sql", Body: condition.SQL}))
}

// addTrigger folds the row's code into that of other triggers, which may be nil.
func (row codeRow) addTrigger(others *catalog.Function, code catalog.Function) *catalog.Function {
	all := others.With(code)
	if row.MakesRow {
		all.Assigns = sqltext.AddNewFields(all.Assigns, row.Body, sqltext.Mode{})
	}
	if row.MakesRow && row.Language == "c" { // such triggers are told their columns
		all.Assigns = slices.Compact(slices.Sorted(slices.Values(append(all.Assigns, row.Arguments...))))
	}
	return all
}

type impliedRow struct {
	Name    string
	Implies []string
}

type checkRow struct {
	Owner, Table, Domain string
	Calls                []string
}

func (l *loader) addCheck(_ string, row checkRow) {
	hosts, host := l.OnWrite, row.Table
	if row.Domain != "" {
		hosts, host = l.OnUse, row.Domain
	}
	hosts[host] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(hosts[host], row.Calls))))
	if l.FollowCalls(row.Calls, nil).Effects&(catalog.SetsSettings|catalog.Recalls) != 0 {
		l.StatefulChecks = append(l.StatefulChecks, row.Owner)
	}
}

func (l *loader) read(row codeRow) catalog.Function {
	switch row.Language {
	case "c":
		return catalog.Function{Effects: compiledEffects(row)}
	case "internal": // another name for the built-in function that is its Body
		var code catalog.Function
		if called := l.Functions[row.Body]; called != nil {
			code = *called
		}
		if code.Effects&catalog.SetsSettings != 0 {
			code.Effects |= catalog.HidesSetting
		}
		return code
	}
	if row.Deparsed != "" {
		row.Body = l.texts.text(row.Deparsed) + row.Body
	}
	if row.Facts != nil && row.Language == "plpgsql" {
		for i := range len(row.Arguments) - 1 { // each ends in a separator
			if !strings.Contains(row.Arguments[i], `\`) { // or it is escaped
				row.Facts["tg_argv["+strconv.Itoa(i)+"]"] = row.Arguments[i]
			}
		}
		row.Body = grammar.SpellOut(row.Body, row.Facts)
	}
	code := grammar.ReadCode(row.Body, row.Language)
	l.variables = append(l.variables, code.Variables...)
	if row.Volatility != "v" {
		code.Effects, code.Changes = code.Effects&^catalog.Writes, nil // the server lets only volatile functions write
	}
	if code.BuildsCall {
		return *code.With(catalog.Function{Changes: map[catalog.Change]bool{catalog.AnyChange: true}})
	}
	return code.Function
}
