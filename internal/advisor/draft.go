package advisor

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"riffle/internal/config"
)

// Draft is a config file in the making. An empty setting is left to its default.
type Draft struct {
	URLs            []string
	Listen, Metrics string
	Layout, Epoch   string
	Tables          []ProposedTable
	// Folder is where the file will lie.
	Folder string
}

// Config reads the draft as Riffle will.
func (d Draft) Config() (*config.Config, error) {
	if !strings.Contains(d.URLs[0], "://") {
		return nil, errors.New("a URL must have the form postgres://user:password@host:port/database, or mysql://…")
	}
	return config.ParseIn([]byte(d.String()), d.Folder)
}

// String is the file's text.
func (d Draft) String() string {
	var text strings.Builder
	setting := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%s: %s\n", key, scalar(value))
		}
	}
	engine, _, _ := strings.Cut(d.URLs[0], "://")
	setting("engine", strings.TrimSpace(engine))
	setting("listen", d.Listen)
	setting("metrics", d.Metrics)
	if d.Layout+d.Epoch != "" {
		text.WriteString("ids:\n")
		setting("  layout", d.Layout)
		setting("  epoch", d.Epoch)
	}
	text.WriteString("\nshards: # the slots are split evenly, in this order\n")
	for i, address := range d.URLs {
		fmt.Fprintf(&text, "  - {name: s%d, url: %q}\n", i, address)
	}
	text.WriteString("\ntables: # review these before the first start: a table's key cannot change once it has rows\n")
	if len(d.Tables) == 0 {
		text.WriteString("  # There are no tables yet. List each before you create it, as: - {name: users, key: id}\n")
	}
	for _, t := range d.Tables {
		if t.Listed {
			fmt.Fprintf(&text, "  - {%s} # %s\n", entryText(t.Entry), oneLine(t.Reason))
		}
	}
	for _, t := range d.Tables {
		if !t.Listed {
			fmt.Fprintf(&text, "  # %s stays on the first shard: %s\n", oneLine(t.Entry.Name), t.Reason)
		}
	}
	return text.String()
}

func entryText(t config.Table) string {
	text := "name: " + identifier(t.Name)
	if t.Reference {
		return text + ", reference: true"
	}
	for _, field := range [][2]string{{"key", t.Key}, {"id", t.ID}, {"placement", t.Placement}} {
		if field[1] != "" {
			text += ", " + field[0] + ": " + identifier(field[1])
		}
	}
	if len(t.UniquePerShard) > 0 {
		names := make([]string, len(t.UniquePerShard))
		for i, name := range t.UniquePerShard {
			names[i] = identifier(name)
		}
		text += ", unique_per_shard: [" + strings.Join(names, ", ") + "]"
	}
	return text
}

var bareScalar = regexp.MustCompile(`^[\w.]+$`)

func scalar(value string) string {
	if bareScalar.MatchString(value) && !strings.EqualFold(value, "null") {
		return value
	}
	return strconv.Quote(value)
}

// identifier writes a name from the catalog, which must not be taken for a variable.
func identifier(name string) string { return scalar(config.Escape(name)) }

func oneLine(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
