package schema

import (
	"encoding/json"
	"maps"
	"sync"
)

// Texts remembers the SQL of views, rules, policies and function bodies. The server can print one only by locking
// the tables that it names, so a load that asked each time would wait for any table that is exclusively locked.
//
// A text is known by a digest of its stored tree and of every name that it could show. The zero value is ready for use.
type Texts struct {
	mu    sync.Mutex
	known map[string]string // never modified
}

const (
	digestLength = 32
	// spareTexts is how many more texts are kept than twice those in use.
	spareTexts = 256
)

// deparsed is an expression for an object's digest, followed by the result of print unless $1 has that digest.
func deparsed(class, oid, tree, print string) string {
	return `(SELECT digest || CASE WHEN $1::jsonb ? digest THEN '' ELSE ` + print + ` END FROM (
  SELECT md5(concat(` + tree + `, (SELECT md5(string_agg(enumlabel, ',' ORDER BY pg_enum.oid)) FROM pg_enum), string_agg(concat(
    pg_describe_object(dep.refclassid, dep.refobjid, dep.refobjsubid),
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = dep.refobjid AND attnum > 0 ORDER BY attnum)
  ), ',' ORDER BY dep.refclassid, dep.refobjid, dep.refobjsubid)))
  FROM pg_depend dep WHERE dep.classid = '` + class + `'::regclass AND dep.objid = ` + oid + `) object(digest))`
}

// reading is one load's use of Texts.
type reading struct{ known, used map[string]string }

func (t *Texts) begin() reading {
	t.mu.Lock()
	defer t.mu.Unlock()
	return reading{t.known, map[string]string{}}
}

// digests is the argument of a query that uses deparsed.
func (r reading) digests() []byte {
	list := make([]string, 0, len(r.known))
	for digest := range r.known {
		list = append(list, digest)
	}
	text, _ := json.Marshal(list) // strings cannot fail
	return text
}

// text resolves a value of deparsed.
func (r reading) text(value string) string {
	if len(value) < digestLength {
		return value
	}
	digest, text := value[:digestLength], value[digestLength:]
	if text == "" {
		text = r.known[digest]
	}
	r.used[digest] = text
	return text
}

// keep holds on to the others' texts too, since loads take turns between shards and between transactions.
func (t *Texts) keep(r reading) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.known) <= 2*len(r.used)+spareTexts {
		maps.Copy(r.used, t.known)
	}
	t.known = r.used
}
