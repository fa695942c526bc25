package schema

import (
	"regexp"

	"riffle/internal/catalog"
)

// impliedOperator finds the syntax in which the server prints a comparison without its operator, and so without that one's schema.
var impliedOperator = regexp.MustCompile(`IS DISTINCT FROM|NULLIF\(|USING \(|CASE [^\n]|ROW\(| IN \(|\) OPERATOR\([^)]*\) A(NY|LL) \( SELECT`)

// readingSettings are those that change what some text of the catalog means.
var readingSettings = map[string]*regexp.Regexp{
	"standard_conforming_strings": regexp.MustCompile(`\\`),
	"array_nulls":                 regexp.MustCompile(`[{,]NULL[,}]`),
	"client_encoding":             regexp.MustCompile(`[^[:ascii:]]`),
	"lc_monetary":                 regexp.MustCompile(`'::money`),
}

// printedUnderSQL gives, for each of those, the values under which the text reads as it was printed.
const printedUnderSQL = `SELECT '', json_build_object('standard_conforming_strings', ARRAY['on'], 'array_nulls', ARRAY['on'],
	'client_encoding', ARRAY['UTF8', 'SQL_ASCII'], 'lc_monetary', ARRAY[current_setting('lc_monetary')])`

// noteViewNeeds says what a session must have for a view's text to mean the view.
func (l *loader) noteViewNeeds(view *catalog.Table) {
	if !impliedOperator.MatchString(view.View) {
		view.ViewPath = nil
	}
	view.ViewSettings = map[string][]string{}
	for name, text := range readingSettings {
		if text.MatchString(view.View) {
			view.ViewSettings[name] = l.printedUnder[name]
		}
	}
}
