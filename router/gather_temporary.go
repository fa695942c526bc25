package router

import "riffle/sqlrewrite"

// describeTemporary tells the planner the columns of the session's temporary tables, so that it can gather those too.
// The plan of a statement that reads one serves no other run.
func (r *run) describeTemporary(names []string) error {
	columns := map[string][]string{}
	for _, name := range names {
		description, err := r.describeOn(0, "SELECT * FROM "+name, nil)
		if err != nil {
			return err
		}
		for _, column := range description.Columns {
			columns[name] = append(columns[name], column.Name)
		}
	}
	r.request.TemporaryColumns = columns
	return nil
}

// mirrorTemporary readies the scratch connection to stage the rows of temporary tables that it cannot see.
func (g *gathering) mirrorTemporary(read *sqlrewrite.Read) error {
	for _, name := range read.Temporary {
		own, err := g.run.use.ReadConn(0)
		if err != nil {
			return err
		}
		if err = g.takeScratch(read, true); err != nil {
			return err
		}
		if err := g.run.proxy.engine.MirrorTemporary(own, g.scratch, name); err != nil {
			return err
		}
	}
	return nil
}
