package feed

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const (
	// followWait is how long one request waits for a change, and followPatience how much longer it may take.
	followWait     = 20 * time.Second
	followPatience = 2 * time.Minute
)

// outages are the SQLSTATEs that a follower outlasts. The last two are those of a Riffle that shuts down.
var outages = []string{sqlerr.ShardDown, sqlerr.NoConnection, sqlerr.NoMemory, sqlerr.SchemaChanged, "57P01", "08S01"}

var cursorPattern = regexp.MustCompile(`^[\w-]*$`)

// PrinterEngine is the SQL that a Printer needs.
type PrinterEngine interface {
	Traits() db.Traits
	Micros(expr string) string
	Literal(kind sqltext.Kind, text []byte) db.Value
}

// Printer is a client of a Riffle that writes the feed as JSON lines.
type Printer struct {
	Engine PrinterEngine
	Dial   func(context.Context) (db.Conn, error)
	Out    io.Writer

	// Tables, if any, are the only ones to print.
	Tables   []string
	PageSize int
	// PositionFile, if set, says where to go on from, and is replaced after each page.
	PositionFile string
	// FromNow starts at the present if no position was saved, and not at the oldest change that is kept.
	FromNow bool
	Follow  bool

	// labels are the values of table_name for Tables, once Riffle has been asked.
	labels          []string
	position, saved string
	// behind says that the last page was full, so the present is of no use yet.
	behind bool
}

type line struct {
	Table     string          `json:"table_name"`
	Operation string          `json:"operation"`
	Row       json.RawMessage `json:"row_data"`
	ChangedAt time.Time       `json:"changed_at"`
	Cursor    string          `json:"cursor"`
}

// encode gives a row that is not JSON as a string of its text. Format 1 recorded such rows on MariaDB,
// and Postgres nests values deeper than Go does.
func (l line) encode(to *json.Encoder) error {
	err := to.Encode(l)
	if _, malformed := errors.AsType[*json.MarshalerError](err); !malformed {
		return err
	}
	quoted := []byte{'"'}
	for _, b := range l.Row { // json.Marshal would replace the surrogates that MariaDB stores
		switch {
		case b < ' ':
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		default:
			quoted = append(quoted, b)
		}
	}
	l.Row = append(quoted, '"')
	return to.Encode(l)
}

// Run prints until the feed's end or, with Follow, until ctx ends. A follower that has once been served outlasts outages.
func (p *Printer) Run(ctx context.Context) error {
	if err := p.load(); err != nil {
		return err
	}
	pauses, served := backoff.NewExponentialBackOff(), false
	pauses.MaxInterval = 5 * time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		conn, err := p.Dial(ctx)
		_, refused := errors.AsType[*sqlerr.Error](err)
		passing := !refused
		if err == nil {
			defer conn.Close()
			defer context.AfterFunc(ctx, conn.Close)()
			for more := true; more && err == nil; {
				if more, err = p.printPage(conn); err == nil {
					served = true
					pauses.Reset()
				}
			}
			passing = false
		}
		passing = passing || slices.ContainsFunc(outages, func(state string) bool { return sqlerr.Is(err, state) })
		if !passing || !p.Follow || !served || ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		slog.Warn("cannot read the feed, and will try again", "error", err)
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if p.Follow && ctx.Err() != nil {
		return nil
	}
	return err
}

func (p *Printer) load() error {
	if p.PositionFile == "" {
		return nil
	}
	text, err := os.ReadFile(p.PositionFile)
	if errors.Is(err, fs.ErrNotExist) {
		// A file that cannot be written shows now, before any change is printed.
		return renameio.WriteFile(p.PositionFile, nil, 0o600)
	}
	if p.position = strings.Trim(string(text), "\ufeff \t\r\n"); !cursorPattern.MatchString(p.position) {
		return fmt.Errorf("%s does not hold a position of the feed; name another file", p.PositionFile)
	}
	p.saved = p.position
	return err
}

func (p *Printer) save() error {
	if p.PositionFile == "" || p.position == p.saved {
		return nil
	}
	p.saved = p.position
	return renameio.WriteFile(p.PositionFile, []byte(p.position+"\n"), 0o600)
}

// findTables fails for a table whose changes could not come, before the position passes over those that were meant.
func (p *Printer) findTables(conn db.Conn) error {
	for _, table := range p.Tables[len(p.labels):] {
		q := &db.Query{}
		q.SQL = "SELECT " + tableFunction + "(" + p.bind(q, table) + ")"
		if _, err := db.Each(conn.Start(q), func(row db.Row) error {
			p.labels = append(p.labels, string(row[0]))
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (p *Printer) printPage(conn db.Conn) (more bool, err error) {
	conn.SetDeadline(time.Now().Add(followWait + followPatience))
	if err := p.findTables(conn); err != nil {
		return false, err
	}
	var present [][]string
	if !p.behind {
		if present, err = db.Strings(conn, "SELECT "+positionFunction+"()"); err != nil {
			return false, err
		}
	}
	if p.FromNow && p.position == "" {
		p.position = present[0][0]
		return true, p.save()
	}
	out, count := bufio.NewWriterSize(p.Out, 64<<10), 0
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_, err = db.Each(conn.Start(p.query()), func(row db.Row) error {
		micros, err := strconv.ParseInt(string(row[3]), 10, 64)
		change := line{string(row[0]), string(row[1]), row[2], time.UnixMicro(micros).UTC(), string(row[4])}
		if err = cmp.Or(err, change.encode(encoder)); err == nil {
			p.position, count = change.Cursor, count+1
		}
		return err
	})
	if flushErr := out.Flush(); flushErr != nil {
		return false, flushErr
	}
	if err == nil && count == 0 && present != nil {
		p.position = present[0][0] // so that the position of a quiet table does not grow old
	}
	p.behind = count == p.PageSize
	return p.Follow || p.behind, cmp.Or(p.save(), err)
}

// bind adds an argument to a query, and returns its marker.
func (p *Printer) bind(q *db.Query, text string) string {
	if q.Args = append(q.Args, p.Engine.Literal(sqltext.String, []byte(text))); p.Engine.Traits().NumberedParams {
		return "$" + strconv.Itoa(len(q.Args))
	}
	return "?"
}

func (p *Printer) query() *db.Query {
	q := &db.Query{}
	where := "riffle_after(" + p.bind(q, p.position) + ")"
	if p.Follow {
		where += fmt.Sprintf(" AND riffle_wait(%.0f)", followWait.Seconds())
	}
	if len(p.labels) > 0 {
		var list []string
		for _, label := range p.labels {
			list = append(list, p.bind(q, label))
		}
		where += " AND table_name IN (" + strings.Join(list, ", ") + ")"
	}
	q.SQL = fmt.Sprintf("SELECT table_name, operation, row_data, %s, riffle_cursor() FROM %s WHERE %s LIMIT %d",
		p.Engine.Micros("changed_at"), changesTable, where, p.PageSize)
	return q
}
