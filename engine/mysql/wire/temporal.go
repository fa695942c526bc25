package wire

import "riffle/internal/db"

// Moment is a DATE, DATETIME or TIME. A TIME has only the fields from Negative on, and any number of hours.
type Moment struct {
	Year, Month, Day            int64
	Negative                    bool
	Hour, Minute, Second, Micro int64
}

// MomentOf decodes a Date, DateTime or Time as a server writes it.
func MomentOf(v db.Value) (m Moment) {
	if !v.Binary {
		return parseMoment(v.Data, v.Type == Time)
	}
	var b [12]byte // trailing zero fields are left off
	copy(b[:], v.Data)
	if v.Type == Time {
		return Moment{Negative: b[0] != 0, Hour: 24*int64(Uint(b[1:5])) + int64(b[5]), Minute: int64(b[6]), Second: int64(b[7]), Micro: int64(Uint(b[8:12]))}
	}
	return Moment{int64(Uint(b[:2])), int64(b[2]), int64(b[3]), false, int64(b[4]), int64(b[5]), int64(b[6]), int64(Uint(b[7:11]))}
}

func parseMoment(text []byte, isTime bool) Moment {
	const hour, micro = 3, 6
	var fields [micro + 1]int64
	at, digits, negative := 0, 0, len(text) > 0 && text[0] == '-'
	if isTime {
		at = hour
	}
	if negative {
		text = text[1:]
	}
	for _, c := range text {
		if c >= '0' && c <= '9' {
			fields[at] = 10*fields[at] + int64(c-'0')
			digits++
		} else {
			at, digits = min(at+1, micro), 0
		}
	}
	for ; at == micro && digits < 6; digits++ {
		fields[micro] *= 10
	}
	return Moment{fields[0], fields[1], fields[2], negative, fields[3], fields[4], fields[5], fields[6]}
}

// Ordinal is a number that orders moments of one type.
func (m Moment) Ordinal() int64 {
	n := (((((m.Year*13+m.Month)*32+m.Day)*24+m.Hour)*60+m.Minute)*60+m.Second)*1e6 + m.Micro
	if m.Negative {
		return -n
	}
	return n
}

// AppendBinary appends the binary encoding, without its length.
func (m Moment) AppendBinary(dst []byte, of db.TypeID) []byte {
	if of == Time {
		var sign byte
		if m.Negative {
			sign = 1
		}
		dst = AppendUint(append(dst, sign), uint64(m.Hour/24), 4)
	} else {
		dst = append(AppendUint(dst, uint64(m.Year), 2), byte(m.Month), byte(m.Day))
	}
	if of == Date {
		return dst
	}
	return AppendUint(append(dst, byte(m.Hour%24), byte(m.Minute), byte(m.Second)), uint64(m.Micro), 4)
}

// appendTemporal writes a binary parameter as a literal.
func appendTemporal(dst []byte, v db.Value, maria bool) []byte {
	const mostHours, zoneAt = 838, 11
	m, decimals := MomentOf(v), 0
	if v.Type == Time && m.Hour > mostHours { // a server clips a parameter, and rejects a literal
		m.Hour, m.Minute, m.Second = mostHours, 59, 59
	}
	if m.Micro != 0 {
		decimals = 6
	}
	switch v.Type {
	case Date:
		dst = m.appendDate(append(dst, "DATE'"...))
	case DateTime:
		dst = m.AppendText(append(dst, "TIMESTAMP'"...), DateTime, decimals)
		if len(v.Data) == zoneAt+2 && !maria {
			dst = appendZone(dst, Int(v.Data[zoneAt:]))
		}
	default:
		dst = m.appendTime(append(dst, "TIME'"...), decimals)
	}
	return append(dst, '\'')
}

// AppendText writes a Time or a DateTime.
func (m Moment) AppendText(dst []byte, of db.TypeID, decimals int) []byte {
	if of == DateTime {
		dst = append(m.appendDate(dst), ' ')
	}
	return m.appendTime(dst, decimals)
}

func appendZone(dst []byte, minutes int64) []byte {
	sign := byte('+')
	if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	return appendPair(append(appendPair(append(dst, sign), minutes/60), ':'), minutes%60)
}

func (m Moment) appendDate(dst []byte) []byte {
	dst = append(appendPair(appendPair(dst, m.Year/100), m.Year%100), '-')
	return appendPair(append(appendPair(dst, m.Month), '-'), m.Day)
}

// appendTime writes at most 6 decimals.
func (m Moment) appendTime(dst []byte, decimals int) []byte {
	if m.Negative {
		dst = append(dst, '-')
	}
	dst = append(appendPair(dst, m.Hour), ':')
	dst = append(appendPair(dst, m.Minute), ':')
	dst = appendPair(dst, m.Second)
	if decimals == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), m.Micro/10000), m.Micro/100%100), m.Micro%100)
	return dst[:len(dst)-6+decimals]
}

// appendPair writes a number that is not negative with at least two digits.
func appendPair(dst []byte, n int64) []byte {
	if n >= 100 {
		return AppendInteger(dst, n, Integer)
	}
	return append(dst, '0'+byte(n/10), '0'+byte(n%10))
}
