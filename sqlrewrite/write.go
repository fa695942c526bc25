package sqlrewrite

import "riffle/internal/sqlerr"

// Write is how a statement that writes is run.
type Write struct{}

func (p *planner) planWrite(plan *Plan) (*Write, error) {
	if u := p.usesOf(p.root); u.split || u.reference {
		return nil, sqlerr.Refuse("cannot write to a sharded or reference table", "", "")
	}
	return nil, nil
}
