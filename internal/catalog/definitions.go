package catalog

import "slices"

// Definition is a function, operator, type or the like.
type Definition struct {
	Schema string
	// OfTable marks the type of a table's rows, or of an array of those, and a sequence, which is read as a table is.
	OfTable bool
	// Stamp changes with its meaning. It is empty if that may change unseen, as a composite type's does with its fields'.
	Stamp string
	// HasBody marks a function whose meaning also rests on all that it names, which its Stamp does not cover.
	HasBody bool
	Shadow  Shadow
}

// Shadow says when a definition is taken in place of a built-in namesake.
type Shadow uint8

// The shadows.
const (
	NoShadow     Shadow = iota
	ShadowAhead         // if its schema precedes the server's own on the search path
	ShadowOnPath        // if its schema is anywhere on it, as it fits some arguments more closely
)

// builtInSchema is searched first, unless the search path gives it a place.
const builtInSchema = "pg_catalog"

// Shadowing gives the schema, if any, in which a search path may find this name in place of the built-in one.
func (c *Catalog) Shadowing(name string, searchPath []string) string {
	for _, d := range c.Definitions[name] {
		at := slices.Index(searchPath, d.Schema)
		if at >= 0 && (d.Shadow == ShadowOnPath || d.Shadow == ShadowAhead && at < slices.Index(searchPath, builtInSchema)) {
			return d.Schema
		}
	}
	return ""
}

// MayDiffer reports whether a name may mean something else in another reading of the schema.
// A table's name counts only asType, since it is mostly an alias.
func (c *Catalog) MayDiffer(other *Catalog, name string, asType bool) bool {
	return c.mayDiffer(other, name, asType, map[string]bool{})
}

// selfContained are the effects of code that asks nothing of the schema but what it names.
const selfContained = Aggregate | SetReturning | Volatile | Clock | UserDefined | Namesake

func (c *Catalog) mayDiffer(other *Catalog, name string, asType bool, followed map[string]bool) bool {
	meanings := func(in *Catalog) []Definition {
		return slices.DeleteFunc(slices.Clone(in.Definitions[name]), func(d Definition) bool { return d.OfTable && !asType })
	}
	own := meanings(c)
	if !slices.Equal(own, meanings(other)) || slices.ContainsFunc(own, func(d Definition) bool { return d.Stamp == "" }) {
		return true
	} else if followed[name] || !slices.ContainsFunc(own, func(d Definition) bool { return d.HasBody }) {
		return false
	}
	followed[name] = true
	code, reach := c.Functions[name], c.FollowCalls([]string{name}, nil)
	if code == nil || reach.Effects&^selfContained != 0 || len(reach.Used) > 0 {
		return true
	}
	return slices.ContainsFunc(slices.Concat(code.Mentions, c.OnUse[name]), func(used string) bool { return c.mayDiffer(other, used, true, followed) })
}
