package router

import (
	"riffle/internal/ast"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// guardSteps judges each statement of a block that changes the schema as if it stood alone, and the functions that the block calls.
func (c *schemaChange) guardSteps() error {
	if c.Steps == nil {
		return nil
	}
	called := c.before.Locate(c.before.Catalog.FollowCalls(c.Code.Mentions, nil))
	if len(c.before.Map.Shards) > 1 && (len(called.Changes) > 0 || called.Sharded != nil) {
		return sqlerr.Refuse("cannot run a DO block that changes the schema and calls code that uses rows",
			"the schema change belongs on every shard, and the rest does not", "send its statements one by one, in a transaction")
	}
	for _, sql := range c.Steps {
		st, err := sqltext.Scan(sql, c.session.Settings().Mode)
		if err != nil {
			return err
		}
		cmd, err := c.proxy.engine.Command(st, c.session.Settings().Mode)
		if err != nil || cmd.Kind != ast.Schema { // the shards judge what touches no listed table
			continue
		}
		run := *c.commandRun
		run.Command, run.statement = cmd, st
		// The block may pass the step over, so what it gives a reference table is judged afterwards.
		stamps := cmd.Stamps
		if len(cmd.Tables) > 0 {
			placed := c.placementOf(c.before, cmd.Tables[0])
			cmd.Stamps, cmd.Unsteady = nil, cmd.Unsteady && (placed == nil || placed.Placement != shardmap.Reference)
		}
		step := &schemaChange{commandRun: &run, before: c.before}
		if err := step.guard(); err != nil {
			return err
		}
		cmd.Stamps, c.steps = stamps, append(c.steps, step)
	}
	return nil
}
