package testbed

import (
	"regexp"
	"strconv"
	"strings"
)

// A statement may hold marks. ?{12}, ?{'text'}, ?{NULL}, ?{customer 3} and ?{parcel 7} are bound when the
// statement is prepared and written out when it is not. #{…} is always written out.
var markPattern = regexp.MustCompile(`[?#]\{('(?:[^']|'')*'|[^}]*)\}`)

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

func resolve(mark string) literal {
	body := mark[2 : len(mark)-1]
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
	return markPattern.ReplaceAllStringFunc(sql, func(mark string) string { return string(resolve(mark)) })
}

func bind(e Engine, sql string) (text string, args []literal) {
	text = markPattern.ReplaceAllStringFunc(sql, func(mark string) string {
		if mark[0] == '#' {
			return string(resolve(mark))
		}
		args = append(args, resolve(mark))
		return e.Pick("$"+strconv.Itoa(len(args)), "?")
	})
	return text, args
}
