package router

import (
	"maps"
	"regexp"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// No catalog shows the defaults, constraints, triggers, rules and queries of temporary objects, so their session keeps track of them.

var (
	createsRule = regexp.MustCompile(`(?is)\brule\s+\S+\s+as\s+on\b`)
	createsView = regexp.MustCompile(`(?is)\b(create|replace|temp|temporary|recursive)\s+view\b`)
)

// checkTemporaryCode judges such code as it is declared, and notes the stored functions that it calls.
func (r *commandRun) checkTemporaryCode(schema *shardmap.Schema) error {
	if verb := r.statement.Verb; verb != "create" && verb != "alter" || len(schema.Map.Shards) == 1 {
		return nil
	}
	calls := r.calledNames()
	code := schema.Locate(schema.Catalog.FollowCalls(calls, nil))
	if createsRule.MatchString(r.statement.SQL) {
		code = schema.Follow(catalog.Query(r.statement.SQL).With(catalog.Function{Effects: catalog.Writes}))
	}
	writesThrough := createsView.MatchString(r.statement.SQL) && slices.ContainsFunc(r.Reads, func(name catalog.Name) bool { return r.mayBeSpread(schema, name) })
	if writesThrough || code.NeedsOtherShards() {
		return sqlerr.Refuse("cannot give a temporary table or view code that may use a sharded table, or write a reference table",
			"it would run on the first shard alone", "make the view a lasting one, or do that work in statements of its own")
	}
	owner := r.proxy.traits.TemporarySchema // a function is called by that name
	if names := slices.Concat(r.Creates, r.Tables); len(names) > 0 {
		owner = names[0].Name
	}
	for _, name := range calls {
		if f := schema.Catalog.Functions[name]; f != nil && f.Effects&catalog.UserDefined != 0 && !slices.Contains(r.temporaryCalls[owner], name) {
			if r.temporaryCalls == nil {
				r.temporaryCalls = map[string][]string{}
			}
			r.temporaryCalls[owner] = append(r.temporaryCalls[owner], name)
		}
	}
	return nil
}

// checkTemporaryCalls judges those functions again before a statement uses a temporary object, since they may have been replaced.
func (s *session) checkTemporaryCalls(st *sqltext.Statement) error {
	if len(s.temporaryCalls) == 0 || st.Verb == "drop" {
		return nil
	}
	schema, err := s.schema()
	if err != nil {
		return err
	}
	isTemporary := func(name string) bool { return s.isTemporary(name) || name == s.proxy.traits.TemporarySchema }
	for _, owner := range slices.Sorted(maps.Keys(s.temporaryCalls)) {
		if schema.Locate(schema.Catalog.FollowCalls(s.temporaryCalls[owner], nil)).NeedsOtherShards() && slices.ContainsFunc(sqltext.Mentions(st.SQL), isTemporary) {
			return sqlerr.Refuse("cannot use temporary objects while code of "+owner+" may use a sharded table, or write a reference table",
				"a function that it calls has changed, and would run on the first shard alone", "drop it, or change the function back")
		}
	}
	return nil
}
