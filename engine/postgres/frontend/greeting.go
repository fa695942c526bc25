package frontend

import (
	"slices"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// greeting is a StartupMessage.
type greeting struct {
	minor          int
	user, database string
	settings       []db.Setting
	unknown        []string // protocol extensions
}

func parseGreeting(minor int, packet wire.Reader) (*greeting, error) {
	hello := &greeting{minor: minor}
	var fromOptions []db.Setting
	for name := string(packet.Text()); name != ""; name = string(packet.Text()) {
		switch value := string(packet.Text()); {
		case name == "user":
			hello.user = value
		case name == "database":
			hello.database = value
		case name == "options":
			var err error
			if fromOptions, err = parseOptions(value); err != nil {
				return nil, err
			}
		case name == "replication":
			if !isFalse(value) {
				return nil, sqlerr.Refuse("replication connections are not supported", "each shard has a log of its own", "connect to the shards directly")
			}
		case strings.HasPrefix(name, "_pq_."):
			hello.unknown = append(hello.unknown, name)
		default:
			hello.settings = append(hello.settings, db.Setting{Name: name, Value: value})
		}
	}
	switch {
	case !packet.Done():
		return nil, violation("invalid startup packet layout: expected terminator as last byte")
	case hello.user == "":
		return nil, sqlerr.New(refusedLogin, "no PostgreSQL user name specified in startup packet")
	case hello.database == "":
		hello.database = hello.user
	}
	hello.settings = append(fromOptions, hello.settings...) // the later wins
	return hello, nil
}

// isFalse reads a Boolean as the server does, for which any start of a word is enough that no other shares.
func isFalse(value string) bool {
	return value != "" && !strings.EqualFold(value, "o") &&
		slices.ContainsFunc([]string{"false", "off", "no", "0"}, func(word string) bool { return strings.HasPrefix(word, strings.ToLower(value)) })
}

// parseOptions reads a server's command line: -c name=value or --name=value, with \ to escape a space.
func parseOptions(line string) (settings []db.Setting, err error) {
	words := splitWords(line)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, assigns := strings.Cut(word, "=")
		if !assigns || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlerr.New(sqlerr.Syntax, "invalid command-line argument for server process: %s", words[i]).WithHint("write options as -c name=value")
		}
		settings = append(settings, db.Setting{Name: strings.ReplaceAll(name[2:], "-", "_"), Value: value})
	}
	return settings, nil
}

func splitWords(line string) (words []string) {
	var word []byte
	escaped := false
	for _, c := range []byte(line) {
		switch {
		case !escaped && c == '\\':
			escaped = true
		case escaped || c != ' ' && (c < '\t' || c > '\r'):
			word, escaped = append(word, c), false
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}
