package sqltext

import (
	"strconv"
	"strings"

	"riffle/internal/sqlerr"
)

// Kind is the kind of a token.
type Kind uint8

// The kinds of token. Those from Int32 on are literals.
const (
	End        Kind = iota
	Word            // a keyword or a bare name
	QuotedName      // "name", `name` or U&"name"
	Variable        // @name or @@name
	Operator
	Punctuation // ( ) [ ] , ; . : { }
	Param       // $1 or ?
	Marker      // what a lifted literal, a parameter or a value of Riffle's leaves in a shape

	Int32
	Int64
	Decimal // with a point, or too large for Int64
	Float   // with an exponent
	String
	Exotic // a literal that Riffle does not decode: bits, hexadecimal, national or Unicode strings
)

// Token is a stretch of SQL text.
type Token struct {
	Kind       Kind
	Start, End int
}

// Lexer splits SQL into tokens, as the server would.
type Lexer struct {
	Mode
	text string
	at   int
	// markers says that the text is a shape, in which NUL starts a marker.
	markers bool
	// executing is set inside an executable comment; commented, once any comment was passed.
	executing, commented bool
	last                 Token
}

// NewLexer reads text as a client sent it.
func NewLexer(text string, mode Mode) *Lexer { return &Lexer{Mode: mode, text: text} }

// Tokens reads a whole shape. The last token is End.
func Tokens(shape string, mode Mode) (tokens []Token, err error) {
	l := Lexer{Mode: mode, text: shape, markers: true}
	for {
		token, err := l.Next()
		tokens = append(tokens, token)
		if err != nil || token.Kind == End {
			return tokens, err
		}
	}
}

// Next returns the next token, or one of kind End.
func (l *Lexer) Next() (Token, error) {
	if err := l.skipSpace(); err != nil {
		return Token{}, err
	}
	start := l.at
	if start == len(l.text) {
		if l.executing {
			return Token{}, unterminated("comment")
		}
		return Token{End, start, start}, nil
	}
	kind, err := l.scan()
	l.last = Token{kind, start, l.at}
	return l.last, err
}

func unterminated(what string) error {
	return sqlerr.New(sqlerr.Syntax, "unterminated %s", what).WithHint("close it before the end of the statement")
}

func (l *Lexer) peek(ahead int) byte {
	if l.at+ahead < len(l.text) {
		return l.text[l.at+ahead]
	}
	return 0
}

func (l *Lexer) skipWhile(is func(byte) bool) {
	for l.at < len(l.text) && is(l.text[l.at]) {
		l.at++
	}
}

func isSpace(c byte) bool     { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isNameStart(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
func isNamePart(c byte) bool  { return isNameStart(c) || isDigit(c) || c == '$' }

func (l *Lexer) skipSpace() error {
	for l.at < len(l.text) {
		switch c := l.text[l.at]; {
		case isSpace(c):
			l.at++
			continue
		case c == '#' && l.Backticks, c == '-' && l.peek(1) == '-' && (!l.Backticks || l.peek(2) <= ' ' || l.peek(2) == 0x7F):
			if c == '-' && l.markers && l.Backticks && l.at+2 < len(l.text) && l.peek(2) == 0 {
				return nil // two minus signs before a marker
			}
			l.skipWhile(func(c byte) bool { return c != '\n' && (c != '\r' || l.Backticks) })
		case c == '/' && l.peek(1) == '*':
			if err := l.skipComment(); err != nil {
				return err
			}
		case c == '*' && l.executing && l.peek(1) == '/':
			l.at, l.executing = l.at+2, false
		default:
			return nil
		}
		l.commented = true
	}
	return nil
}

func (l *Lexer) skipComment() error {
	l.at += 2
	maxDepth := len(l.text)
	if l.Backticks {
		maxDepth = 1
		if maria := l.Maria && l.peek(0) == 'M' && l.peek(1) == '!'; maria || l.peek(0) == '!' {
			if l.runsComment(maria) {
				l.executing = true
				return nil
			}
			maxDepth = 2 // a skipped executable comment may hold one plain comment
		}
	}
	for depth := 1; l.at < len(l.text); l.at++ {
		if c := l.text[l.at]; c == '/' && l.peek(1) == '*' && depth < maxDepth {
			depth++
			l.at++
		} else if c == '*' && l.peek(1) == '/' {
			l.at++
			if depth--; depth == 0 {
				l.at++
				return nil
			}
		}
	}
	return unterminated("comment")
}

// runsComment steps over the opening of an executable comment, and reports whether the server runs its content.
func (l *Lexer) runsComment(maria bool) bool {
	l.at++
	if maria {
		l.at++
	}
	digits := 0
	for digits < 6 && isDigit(l.peek(digits)) {
		digits++
	}
	if digits < 5 {
		return true
	}
	if digits == 6 && !l.Maria && !isSpace(l.peek(6)) {
		digits = 5
	}
	version, _ := strconv.Atoi(l.text[l.at : l.at+digits])
	l.at += digits
	// MariaDB skips what is meant for MySQL 5.7 and later.
	return version <= l.Version && (maria || !l.Maria || version < 50700 || version > 99999)
}

func (l *Lexer) scan() (Kind, error) {
	switch c := l.text[l.at]; {
	case isNameStart(c), c == '$' && l.Backticks:
		return l.scanWord()
	case isDigit(c), c == '.' && isDigit(l.peek(1)) && (!l.Backticks || !l.touches(Word) && !l.touches(QuotedName)):
		return l.scanNumber(), nil
	case c == '\'', c == '"' && l.DoubleQuotedStrings:
		return l.scanString(l.BackslashEscapes)
	case c == '"', c == '`' && l.Backticks:
		return QuotedName, l.scanQuoted(false)
	case c == '$':
		return l.scanDollar()
	case c == '?' && l.Backticks:
		l.at++
		return Param, nil
	case c == '@' && l.Backticks:
		return Variable, l.scanVariable()
	case c == ':' && (l.peek(1) == '=' || l.peek(1) == ':' && !l.Backticks):
		l.at += 2
		return Operator, nil
	case strings.IndexByte("()[],;.:{}", c) >= 0:
		l.at++
		return Punctuation, nil
	case c == 0 && l.markers:
		l.at += 2 + strings.IndexByte(l.text[l.at+1:], 0)
		return Marker, nil
	case c == 0:
		return End, sqlerr.New(sqlerr.Syntax, "the statement holds a NUL byte outside a string").WithHint("remove it")
	}
	l.scanOperator()
	return Operator, nil
}

// touches reports whether the previous token is of this kind, with no space after it.
func (l *Lexer) touches(kind Kind) bool { return l.last.End == l.at && l.last.Kind == kind }

func (l *Lexer) skipName() {
	for l.at < len(l.text) && isNamePart(l.text[l.at]) {
		if l.text[l.at] >= 0x80 {
			l.at += l.width(l.text, l.at) - 1
		}
		l.at++
	}
}

func (l *Lexer) scanWord() (Kind, error) {
	letter := l.text[l.at] | 0x20
	switch next := l.peek(1); {
	case next == '\'' && letter == 'e' && !l.Backticks:
		l.at++
		return l.scanString(true)
	case next == '\'' && (letter == 'x' || letter == 'b' || letter == 'n'):
		l.at++
		_, err := l.scanString(letter == 'n' && l.BackslashEscapes)
		return Exotic, err
	case next == '&' && letter == 'u' && !l.Backticks && l.peek(2) == '\'':
		l.at += 2
		_, err := l.scanString(false)
		return Exotic, err
	case next == '&' && letter == 'u' && !l.Backticks && l.peek(2) == '"':
		l.at += 2
		return QuotedName, l.scanQuoted(false)
	}
	l.skipName()
	return Word, nil
}

func (l *Lexer) scanNumber() Kind {
	start, kind := l.at, Int32
	if l.Backticks && l.touches(Punctuation) && l.text[l.last.Start] == '.' {
		l.skipName() // t.1a names a column
		return Word
	}
	if base := l.peek(1) | 0x20; l.peek(0) == '0' && (base == 'x' || base == 'b' || base == 'o' && !l.Backticks) {
		l.skipName()
		if digits := l.text[start+2 : l.at]; l.Backticks && (digits == "" || strings.Trim(digits, "0123456789abcdefABCDEF") != "") {
			return Word
		}
		return Exotic
	}
	l.skipDigits()
	if l.peek(0) == '.' && (l.peek(1) != '.' || l.Backticks) {
		l.at, kind = l.at+1, Decimal
		l.skipDigits()
	}
	if l.seesExponent() {
		l.at, kind = l.at+2, Float
		l.skipDigits()
	}
	switch {
	case l.Backticks && kind == Int32 && isNamePart(l.peek(0)):
		l.skipName()
		return Word
	case strings.IndexByte(l.text[start:l.at], '_') >= 0:
		return Exotic
	case kind == Int32 && l.at-start > 9:
		if n, err := strconv.ParseInt(l.text[start:l.at], 10, 64); err != nil {
			return Decimal
		} else if int64(int32(n)) != n {
			return Int64
		}
	}
	return kind
}

// skipDigits also passes the underscores by which Postgres groups them.
func (l *Lexer) skipDigits() {
	l.skipWhile(func(c byte) bool { return isDigit(c) || c == '_' && !l.Backticks })
}

func (l *Lexer) seesExponent() bool {
	if l.peek(0)|0x20 != 'e' {
		return false
	}
	next := l.peek(1)
	return isDigit(next) || (next == '+' || next == '-') && isDigit(l.peek(2))
}

// scanString reads a string, and any that continue it.
func (l *Lexer) scanString(escapes bool) (Kind, error) {
	for kind := String; ; kind = Exotic {
		if err := l.scanQuoted(escapes); err != nil || l.Backticks {
			return kind, err
		}
		end, newline := l.at, false
		for l.at < len(l.text) && (isSpace(l.peek(0)) || l.peek(0) == '-' && l.peek(1) == '-') {
			if l.peek(0) == '-' {
				l.skipWhile(func(c byte) bool { return c != '\n' && c != '\r' })
				continue
			}
			newline = newline || l.peek(0) == '\n' || l.peek(0) == '\r'
			l.at++
		}
		if !newline || l.peek(0) != '\'' {
			l.at = end
			return kind, nil
		}
	}
}

func (l *Lexer) scanQuoted(escapes bool) error {
	quote := l.text[l.at]
	for l.at++; l.at < len(l.text); l.at++ {
		switch c := l.text[l.at]; {
		case c == '\\' && escapes, c == quote && l.peek(1) == quote:
			l.at++
		case c == quote:
			l.at++
			return nil
		case c >= 0x80:
			l.at += l.width(l.text, l.at) - 1
		}
	}
	l.at = len(l.text)
	return unterminated("quoted string or name")
}

func (l *Lexer) scanDollar() (Kind, error) {
	start := l.at
	l.at++
	if isDigit(l.peek(0)) {
		l.skipWhile(isDigit)
		return Param, nil
	}
	l.skipWhile(func(c byte) bool { return isNamePart(c) && c != '$' })
	if l.peek(0) != '$' {
		l.at = start + 1
		return Operator, nil
	}
	l.at++
	tag := l.text[start:l.at]
	length := strings.Index(l.text[l.at:], tag)
	if length < 0 {
		return End, unterminated("dollar-quoted string")
	}
	l.at += length + len(tag)
	return String, nil
}

func (l *Lexer) scanVariable() error {
	l.skipWhile(func(c byte) bool { return c == '@' })
	if c := l.peek(0); c == '\'' || c == '"' || c == '`' {
		return l.scanQuoted(c != '`' && l.BackslashEscapes)
	}
	for l.skipName(); l.peek(0) == '.'; l.skipName() {
		l.at++
	}
	return nil
}

var fixedOperators = []string{"<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", "->"}

func (l *Lexer) scanOperator() {
	start := l.at
	l.at++
	if l.Backticks {
		for _, operator := range fixedOperators {
			if strings.HasPrefix(l.text[start:], operator) {
				l.at = start + len(operator)
				return
			}
		}
		return
	}
	for strings.IndexByte("+-*/<>=~!@#%^&|`?", l.peek(0)) >= 0 {
		if rest := l.text[l.at:]; strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "/*") {
			break
		}
		l.at++
	}
	// a=-1 is a = -1: only an operator with one of these characters may end in a sign.
	if !strings.ContainsAny(l.text[start:l.at], "~!@#%^&|`?") {
		l.at = start + max(1, len(strings.TrimRight(l.text[start:l.at], "+-")))
	}
}
