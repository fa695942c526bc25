package shardmap

import "riffle/internal/catalog"

// Code is all that a piece of stored code may set off, with where the tables that it uses lie.
type Code struct {
	catalog.Reach
	// Sharded, Reference and Unlisted are each one such table that it may use, or nil.
	Sharded, Reference, Unlisted *catalog.Table
}

// Follow is catalog.Catalog.Follow, for code that belongs to no table.
func (s *Schema) Follow(code *catalog.Function) Code { return s.Locate(s.Catalog.Follow(code, nil)) }

// Locate sorts the tables that code uses by their placement.
func (s *Schema) Locate(reach catalog.Reach) Code {
	code := Code{Reach: reach}
	for _, table := range reach.Used {
		switch placed := s.Placement(table); {
		case table.View != "" && !table.Materialized:
		case placed == nil:
			code.Unlisted = table
		case placed.Placement == Reference:
			code.Reference = table
		default:
			code.Sharded = table
		}
	}
	return code
}

// IsSpread reports whether the code may use a table that lies on all shards.
func (c Code) IsSpread() bool { return c.Sharded != nil || c.Reference != nil }

// NeedsOtherShards reports whether the code could miss rows, or leave some unchanged, if one shard ran it for all.
func (c Code) NeedsOtherShards() bool {
	return c.Sharded != nil || c.Changes[catalog.AnyChange] || c.Reference != nil && c.Effects&catalog.Writes != 0
}
