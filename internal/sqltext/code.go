package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// words is a piece of code, a token at a time. A quoted name is as the server reads it, and any other token in lower case.
type words []string

func readWords(code string, mode Mode) (words, error) {
	tokens, err := Tokens(code, mode)
	list := make(words, len(tokens))
	for i, token := range tokens {
		mayBeOpen := err != nil && token.End == len(code)
		if list[i] = strings.ToLower(code[token.Start:token.End]); token.Kind == QuotedName && !mayBeOpen {
			list[i] = mode.Name(code[token.Start:token.End])
		}
	}
	return list, err
}

func (w words) at(i int) string {
	if i < 0 || i >= len(w) {
		return ""
	}
	return w[i]
}

func (w words) is(i int, choices ...string) bool { return slices.Contains(choices, w.at(i)) }

// AddNewFields adds to a sorted list the fields of the row NEW that a trigger's body may assign. "*" is any of them.
func AddNewFields(fields []string, body string, mode Mode) []string {
	w, err := readWords(body, mode)
	if err != nil {
		return []string{"*"}
	}
	// list is the word that began the list being read, if its entries may be assigned; outer has those outside brackets.
	list, returnsOther := "", false
	var outer []string
	for i, word := range w {
		switch word {
		case "(":
			outer = append(outer, list)
		case ")":
			if last := len(outer) - 1; last >= 0 {
				list, outer = outer[last], outer[:last]
			}
		case "set", "call", "for", "foreach", "diagnostics":
			list = word
		case "into":
			if !w.is(i-1, "insert", "merge") {
				list = word
			}
		case ";", "from", "where", "using":
			list = ""
		case "in", "select", "execute", "update", "share":
			if strings.HasPrefix(list, "for") {
				list = ""
			}
		case "return":
			returnsOther = returnsOther || !w.givesOwnRow(i+1)
		case "new", "old":
			if word == "old" && !slices.Contains(w, "return") { // it counts only as the row that is returned
				break
			}
			field, next := "*", i+1
			if w.is(next, ".") {
				field, next = w.at(next+1), next+2
			}
			before := i - 1
			if w.is(before, ".") { // it has a label
				before -= 2
			}
			starts := w.is(before, "", ";", "begin", "then", "else", "loop", "set") || w.is(before, ",") && list == "set"
			if w.is(next, ":=") || w.is(next, "=") && starts || list != "" && list != "set" {
				fields = append(fields, field)
			}
		}
	}
	// A trigger may return another row in the place of NEW.
	if returnsOther {
		fields = append(fields, "*")
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// givesOwnRow reports whether the expression from i to its statement's end can only be NEW, OLD or NULL.
func (w words) givesOwnRow(i int) bool {
	for inCondition := false; !w.is(i, "", ";"); i++ {
		switch {
		case w.is(i, "case", "when"):
			inCondition = true
		case w.is(i, "then", "else"):
			inCondition = false
		case !inCondition && !w.is(i, "new", "old", "null", "coalesce", "end", "(", ",", ")"):
			return false
		}
	}
	return true
}

// Mentions lists the names in a piece of code, sorted, each once, in lower case as well as as written.
// Strings are searched too, since code may run them.
func Mentions(code string) []string {
	names := strings.FieldsFunc(code, func(r rune) bool { return r < 0x80 && (!isNamePart(byte(r)) || r == '$') })
	for _, quote := range []string{`"`, "`"} {
		for i, part := range strings.Split(code, quote) {
			if i%2 == 1 && len(part) <= 4*maxNameBytes {
				names = append(names, part)
			}
		}
	}
	for _, name := range names {
		names = append(names, strings.ToLower(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var operator = regexp.MustCompile(`[-+*/<>=~!@#%^&|?]+`)

// Names is Mentions, followed by the operators, each of which may stand for a function.
func Names(code string) []string { return append(Mentions(code), operator.FindAllString(code, -1)...) }

// Sources lists the names that may be those of the tables in a FROM, sorted.
func Sources(code string, mode Mode) (names []string) {
	w, _ := readWords(code, mode)
	for i := range w {
		if !w.is(i, "from", "join", "straight_join", "table", ",") {
			continue
		}
		for i++; w.is(i, "(", "only") || w.is(i+1, ".") && !w.is(i, "new", "old") || w.is(i, "."); {
			i++
		}
		names = append(names, w.at(i))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var qualifier = regexp.MustCompile("(?:^|[^\\w.@$/-])[\"`]?(\\w+)[\"`]?\\s*\\.\\s*[\"`a-zA-Z_]")

// NamesSchema reports whether a piece of code, its strings included, may name something in a schema.
func NamesSchema(code, schema string) bool {
	for _, match := range qualifier.FindAllStringSubmatch(code, -1) {
		if strings.EqualFold(match[1], schema) {
			return true
		}
	}
	return false
}
