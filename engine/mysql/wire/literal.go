package wire

import (
	"bytes"
	"encoding/hex"
	"math/big"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Quoting is what writing a string literal depends on.
type Quoting struct {
	Mode    sqltext.Mode
	Charset string // the client's
}

// AppendLiteral appends a literal that means what v means as a parameter.
func (q *Quoting) AppendLiteral(dst []byte, v db.Value) ([]byte, error) {
	if v.Data == nil {
		return append(dst, "NULL"...), nil
	}
	switch v.Type {
	case Integer, Integer | Unsigned:
		if n, ok := IntegerOf(v); ok {
			return AppendInteger(dst, n, v.Type), nil
		}
	case Float, Double:
		if f, ok := FloatOf(v); ok {
			return strconv.AppendFloat(dst, f, 'e', -1, 64), nil
		}
	case Decimal:
		if plain := plainDecimal(v.Data); isDecimal(plain) {
			return append(dst, plain...), nil
		}
		return append(q.appendString(append(dst, "CAST("...), v.Data), " AS DECIMAL(65,30))"...), nil
	case Date, DateTime, Time:
		if v.Binary {
			return appendTemporal(dst, v, q.Mode.Maria), nil
		}
		return q.appendString(dst, v.Data), nil
	case Hex:
		return append(hex.AppendEncode(append(dst, '\''), v.Data), '\''), nil
	case Blob:
		return AppendBytesLiteral(dst, "binary", v.Data), nil
	case Verbatim:
		return append(dst, v.Data...), nil
	default:
		return q.appendString(dst, v.Data), nil
	}
	return nil, badValue()
}

// plainDecimal writes out the exponent that Python's and Java's decimals may have, as in 1.5E+3.
func plainDecimal(text []byte) []byte {
	const mostDigits = 65
	text = bytes.TrimPrefix(text, []byte("+"))
	at := bytes.IndexAny(text, "eE")
	if at < 0 || !isDecimal(text[:at]) {
		return text
	}
	exponent, err := strconv.Atoi(string(text[at+1:]))
	if err != nil || exponent < -mostDigits || exponent > mostDigits {
		return text
	}
	if exponent == 0 {
		return text[:at]
	}
	value, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return text
	}
	decimals, _ := value.FloatPrec() // a server drops the trailing zeros too
	return []byte(value.FloatString(decimals))
}

func isDecimal(text []byte) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(borrow(text), "-"), ".")
	return len(whole)+len(fraction) > 0 && onlyDigits(whole) && onlyDigits(fraction)
}

func onlyDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// AppendBytesLiteral appends a string in a named character set, in a form that reads the same in every mode.
func AppendBytesLiteral(dst []byte, charset string, data []byte) []byte {
	dst = append(append(append(dst, '_'), charset...), " X'"...)
	return append(hex.AppendEncode(dst, data), '\'')
}

func (q *Quoting) appendString(dst, text []byte) []byte {
	// In these encodings a backslash may be the second half of a character.
	if q.Mode.Encoding >= sqltext.ShiftJIS && bytes.IndexByte(text, '\\') >= 0 {
		return AppendBytesLiteral(dst, q.Charset, text)
	}
	dst = append(dst, '\'')
	for _, c := range text {
		if c == '\'' || c == '\\' && q.Mode.BackslashEscapes {
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(dst, '\'')
}

// AppendBound appends sql with args in place of its placeholders.
// With only set, placeholders stay unless their argument is of that type.
func (q *Quoting) AppendBound(dst []byte, sql string, args []db.Value, only db.TypeID) ([]byte, error) {
	lexer, copied := sqltext.NewLexer(sql, q.Mode), 0
	for len(args) > 0 {
		token, err := lexer.Next()
		if err != nil {
			return nil, err
		}
		if token.Kind == sqltext.End {
			return nil, NewError(proto.ER_WRONG_ARGUMENTS, "the statement has fewer placeholders than arguments")
		}
		if token.Kind != sqltext.Param {
			continue
		}
		if only == 0 || args[0].Type == only {
			dst = append(dst, sql[copied:token.Start]...)
			if token.Start > 0 && touches(sql[token.Start-1]) {
				dst = append(dst, ' ')
			}
			if dst, err = q.AppendLiteral(dst, args[0]); err != nil {
				return nil, err
			}
			if copied = token.End; copied < len(sql) && touches(sql[copied]) {
				dst = append(dst, ' ')
			}
		}
		args = args[1:]
	}
	return append(dst, sql[copied:]...), nil
}

// touches reports whether a literal beside c might run into it.
func touches(c byte) bool { return strings.IndexByte(" (),=<>+-*", c) < 0 }
