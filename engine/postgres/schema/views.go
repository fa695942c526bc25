package schema

import (
	"regexp"

	"riffle/internal/catalog"
)

// impliedOperator finds the syntax in which the server prints a comparison without its operator, and so without that one's schema.
var impliedOperator = regexp.MustCompile(`IS DISTINCT FROM|NULLIF\(|USING \(|CASE [^\n]|ROW\(| IN \(|\) OPERATOR\([^)]*\) A(NY|LL) \( SELECT`)

// readingSettings are those that change what some text of the catalog means, with the values under which it was printed.
var readingSettings = []struct {
	name   string
	text   *regexp.Regexp
	values []string
}{
	{"standard_conforming_strings", regexp.MustCompile(`\\`), []string{"on"}},
	{"array_nulls", regexp.MustCompile(`[{,]NULL[,}]`), []string{"on"}},
	{"client_encoding", regexp.MustCompile(`[^[:ascii:]]`), []string{"UTF8", "SQL_ASCII"}},
	{"lc_monetary", regexp.MustCompile(`'::money`), nil},
}

// noteViewNeeds says what a session must have for a view's text to mean the view.
func noteViewNeeds(view *catalog.Table) {
	if !impliedOperator.MatchString(view.View) {
		view.ViewPath = nil
	}
	view.ViewSettings = map[string][]string{}
	for _, setting := range readingSettings {
		if setting.text.MatchString(view.View) {
			view.ViewSettings[setting.name] = setting.values
		}
	}
}
