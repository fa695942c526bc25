package grammar

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
)

var (
	mysqlMode = sqltext.Mode{Backticks: true, BackslashEscapes: true, DoubleQuotedStrings: true, PipesAreOr: true, Version: 80400}
	mariaMode = sqltext.Mode{Backticks: true, BackslashEscapes: true, DoubleQuotedStrings: true, PipesAreOr: true, Version: 101100, Maria: true}
)

var kindNames = strings.Fields("show first-shard set schema on-tables block explain bulk begin commit rollback savepoint release rollback-to set-transaction")

// describe prints the fields of a struct that are set.
func describe(v reflect.Value) string {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct {
		var items []string
		for i := range v.Len() {
			items = append(items, describe(v.Index(i)))
		}
		return "[" + strings.Join(items, "; ") + "]"
	}
	if _, prints := v.Interface().(fmt.Stringer); prints || v.Kind() != reflect.Struct {
		return fmt.Sprint(v.Interface())
	}
	var fields []string
	for field, value := range v.Fields() {
		if value.IsZero() || strings.Contains(" Kind Verb Mentions Descending Ordered Type Import ", " "+field.Name+" ") {
			continue
		} else if value.Kind() == reflect.Bool {
			fields = append(fields, field.Name)
		} else if text := describe(value); text != "" {
			fields = append(fields, field.Name+"="+text)
		}
	}
	return strings.Join(fields, " ")
}

func classify(sql string, mode sqltext.Mode) (*ast.Command, error) {
	st, err := sqltext.Scan(sql, mode)
	if err != nil || st == nil {
		return nil, err
	}
	return Command(st, mode)
}

// Each line of a case is a statement.
func TestCommands(t *testing.T) {
	datadriven.RunTest(t, "testdata/commands", func(_ *testing.T, d *datadriven.TestData) string {
		mode, out := map[string]sqltext.Mode{"mysql": mysqlMode, "mariadb": mariaMode}[d.Cmd], ""
		for sql := range strings.SplitSeq(d.Input, "\n") {
			if command, err := classify(sql, mode); err != nil {
				out += fmt.Sprintf("error %.70s\n", err)
			} else {
				out += strings.TrimSpace(kindNames[command.Kind]+" "+describe(reflect.ValueOf(*command))) + "\n"
			}
		}
		return out
	})
}

func FuzzCommand(f *testing.F) {
	for _, sql := range []string{"SET @a = 1, @@session.b := DEFAULT", "ALTER TABLE t ADD (a uuid DEFAULT uuid()), CHANGE b c int, RENAME TO u",
		"CREATE TABLE t (a int REFERENCES u (b), UNIQUE (a)) SELECT 1", "CREATE DEFINER=a@b TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @a = 1",
		"CREATE UNIQUE INDEX i ON t (a)", "LOCK TABLES a READ, b WRITE", "RENAME TABLE a TO b", "START TRANSACTION READ ONLY"} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if command, err := classify(sql, mariaMode); command != nil && err != nil {
			t.Fatalf("both %+v and %v", command, err)
		}
	})
}

func TestSessionValues(t *testing.T) {
	for sql, want := range map[string]string{
		"SET @old = @@AUTOCOMMIT, @@autocommit = 0":              "SET @old =  # , @@autocommit = 0",
		"SET SESSION autocommit = @old, @a = 'last_insert_id()'": "SET SESSION autocommit =  # , @a = 'last_insert_id()'",
		"CALL p(LAST_INSERT_ID( ), @@session.identity)":          "CALL p( # ,  # )",
		"SET autocommit = 1, @b = @@global.autocommit":           "SET autocommit = 1, @b = @@global.autocommit",
	} {
		w, err := readText(sql, mysqlMode)
		if err != nil {
			t.Fatal(err)
		}
		template := w.SessionValues()
		if got := template.Fill(slices.Repeat([]string{"#"}, len(template.Holes))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
