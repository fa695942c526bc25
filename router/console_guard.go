package router

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// guardOwnTables refuses a command that names Riffle's schema or anything in it. The planner guards queries and writes.
func (s *session) guardOwnTables(cmd *ast.Command, st *sqltext.Statement) error {
	settings := s.Settings()
	if cmd.Export != nil {
		return nil // its query is planned
	}
	if strings.Contains(strings.ToLower(st.SQL), sqlrewrite.OwnSchema) && namesOwnSchema(cmd, string(st.Shape), settings.Mode) {
		return sqlrewrite.RefuseOwnTables()
	}
	if !slices.Contains(settings.SearchPath, sqlrewrite.OwnSchema) {
		return nil
	}
	schema, err := s.schema()
	if err == nil && slices.ContainsFunc(slices.Concat(cmd.Tables, cmd.Reads), func(name catalog.Name) bool {
		return name.Schema == "" && !s.isTemporary(name.Name) && !cmd.Drops && s.findTable(schema, name) == nil
	}) {
		return sqlrewrite.RefuseOwnTables()
	}
	return err
}

// schemaWords come before a list of schemas.
var schemaWords = []string{"schema", "database", "search_path", "tables", "triggers"}

func namesOwnSchema(cmd *ast.Command, shape string, mode sqltext.Mode) bool {
	tokens, _ := sqltext.Tokens(shape, mode) // it has been scanned before
	textAt := func(i int) string {
		if i >= len(tokens) {
			return ""
		}
		return strings.ToLower(shape[tokens[i].Start:tokens[i].End])
	}
	isAboutSetting := slices.Contains([]string{"set", "reset", "show"}, textAt(0))
	holdsCode, inList := cmd.Kind == ast.Block, false
	for i, token := range tokens[:len(tokens)-1] {
		text := textAt(i)
		switch token.Kind {
		case sqltext.String:
			if holdsCode && sqltext.NamesSchema(text, sqlrewrite.OwnSchema) ||
				inList && cmd.Kind == ast.Set && slices.Contains(sqltext.Mentions(text), sqlrewrite.OwnSchema) {
				return true
			}
		case sqltext.Word, sqltext.QuotedName:
			isSetting := isAboutSetting && i <= 2 && textAt(i+2) == "read" // riffle.read
			if mode.Name(text) == sqlrewrite.OwnSchema && !isSetting && (inList || textAt(i+1) == ".") {
				return true
			}
			holdsCode = holdsCode || text == "function" || text == "procedure"
			// What follows these may be a login of the same name.
			endsList := text == "authorization" || cmd.Kind == ast.Schema && (text == "to" || text == "from")
			inList = slices.Contains(schemaWords, text) || inList && !endsList
		}
	}
	return false
}

// usableDatabases cuts a list of the server's databases down to those that clients can use, so that dumps ask for no other.
func (r *commandRun) usableDatabases(rows db.Rows, err error) (db.Rows, error) {
	if err != nil {
		return nil, err
	}
	return hideNames(rows, func(name string) bool { return name != r.proxy.Database() && name != r.hello.EmptyDatabase })
}
