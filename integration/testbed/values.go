package testbed

import (
	"strconv"
	"strings"
)

// replaceMarks rewrites a statement's marks. ?{12}, ?{'text'}, ?{NULL}, ?{customer 3} and ?{parcel 7} are bound
// when the statement is prepared and written out when it is not. #{…} is always written out.
func replaceMarks(sql string, replace func(value literal, bindable bool) string) string {
	var out strings.Builder
	for {
		open := strings.IndexByte(sql, '{')
		if open < 0 {
			return out.String() + sql
		}
		if open == 0 || (sql[open-1] != '?' && sql[open-1] != '#') {
			out.WriteString(sql[:open+1])
			sql = sql[open+1:]
			continue
		}
		end := open
		for quoted := false; quoted || sql[end] != '}'; end++ {
			quoted = quoted != (sql[end] == '\'')
		}
		out.WriteString(sql[:open-1])
		out.WriteString(replace(resolve(sql[open+1:end]), sql[open-1] == '?'))
		sql = sql[end+1:]
	}
}

// Quote makes a string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// literal is the SQL text of a value.
type literal string

func (l literal) isNull() bool { return l == "NULL" }

func (l literal) unquoted() string {
	if !strings.HasPrefix(string(l), "'") {
		return string(l)
	}
	return strings.ReplaceAll(string(l[1:len(l)-1]), "''", "'")
}

func resolve(body string) literal {
	kind, number, _ := strings.Cut(body, " ")
	if n, err := strconv.Atoi(number); err == nil {
		switch kind {
		case "customer":
			return literal(strconv.FormatInt(CustomerID(n), 10))
		case "parcel":
			return literal(strconv.FormatInt(ParcelID(n), 10))
		}
	}
	return literal(body)
}

// Inline writes out every mark.
func Inline(sql string) string {
	return replaceMarks(sql, func(value literal, _ bool) string { return string(value) })
}

func bind(e Engine, sql string) (text string, args []literal) {
	text = replaceMarks(sql, func(value literal, bindable bool) string {
		if !bindable {
			return string(value)
		}
		args = append(args, value)
		return e.Pick("$"+strconv.Itoa(len(args)), "?")
	})
	return text, args
}
