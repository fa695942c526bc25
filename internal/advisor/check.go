package advisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// A shard is skewed when it holds skewFactor times its slots' share of a table, and skewRows more than that share.
const (
	skewFactor = 1.5
	skewRows   = 500
)

// Finding is one thing to mend.
type Finding struct {
	// Warning says that Riffle serves these shards all the same, and answers rightly.
	Warning      bool
	Problem, Fix string
}

// checker gathers findings.
type checker struct {
	shards
	schema   *shardmap.Schema // of the lead shard
	findings []Finding
}

// Check examines a config's shards. It reads every listed table once or twice.
func Check(ctx context.Context, cfg *config.Config, engine Engine) ([]Finding, error) {
	c := &checker{shards: examine(ctx, cfg, engine)}
	defer c.Close()
	c.checkAccess(ctx)
	if lead := c.Lead(); lead >= 0 && c.report(c.Distinct()) {
		c.schema = shardmap.NewSchema(cfg.Map, c.Catalogs[lead])
		recorded, misfits := c.Records()
		for _, err := range misfits {
			c.report(err)
		}
		for _, problem := range c.schema.Problems() {
			c.report(problem)
		}
		c.checkListed()
		c.compareSchemas()
		if len(misfits) == 0 { // in the wrong order every row would be misplaced
			c.checkRows(shardmap.NewSchema(cmp.Or(recorded, &shardmap.Map{}), c.Catalogs[lead]))
		}
	}
	return c.findings, ctx.Err()
}

func (c *checker) fail(problem, fix string) {
	c.findings = append(c.findings, Finding{Problem: problem, Fix: fix})
}

func (c *checker) warn(problem, fix string) {
	c.findings = append(c.findings, Finding{Warning: true, Problem: problem, Fix: fix})
}

// report takes in an error, which gives its fix after a semicolon, and returns whether there was none.
func (c *checker) report(err error) (passed bool) {
	if err != nil {
		problem, fix, _ := strings.Cut(plain(err), "; ")
		c.fail(problem, cmp.Or(fix, "let the URL's user read it, and check again"))
	}
	return err == nil
}

// plain is an error's text without the SQLSTATE.
func plain(err error) string {
	return strings.Replace(err.Error(), sqlerr.From(err).SQLState+": ", "", 1)
}

func (c *checker) checkAccess(ctx context.Context) {
	for shard, conn := range c.Conns {
		name := c.name(shard)
		if err := c.Failures[shard]; sqlerr.Is(err, sqlerr.ShardDown) {
			c.fail(plain(err), "start the server, or correct the host and port in the shard's URL")
			continue
		} else if err != nil {
			c.fail(fmt.Sprintf("shard %s refuses the login: %s", name, plain(err)), "correct the user, password and database in the shard's URL")
			continue
		}
		cause, fix, err := c.engine.PrepareObstacle(conn)
		c.report(err)
		if cause != "" && len(c.Conns) > 1 {
			c.warn(fmt.Sprintf("shard %s cannot prepare a transaction, so writes to several shards will be refused: %s", name, cause), fix)
		}
		missing, err := c.engine.MissingPrivileges(conn, c.cfg.UserNames())
		c.report(err)
		for _, privilege := range missing {
			c.warn(fmt.Sprintf("on shard %s, %s lacks a privilege", name, c.cfg.Admin.Name), "grant "+privilege)
		}
		for _, user := range c.cfg.Users {
			if err := c.tryLogin(ctx, shard, user); err != nil {
				c.fail(fmt.Sprintf("%s cannot log in to shard %s: %s", user.Name, name, plain(err)),
					"create that user on every shard, with the password in `users`")
			}
		}
	}
}

func (c *checker) tryLogin(ctx context.Context, shard int, user config.User) error {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ShardTimeout)
	defer cancel()
	conn, err := c.engine.Dial(ctx, db.Target{Shard: c.name(shard), URL: c.Primary(shard), Login: db.Login{User: user.Name, Password: user.Password}})
	if err == nil {
		conn.Close()
	}
	return err
}

func (c *checker) checkListed() {
	for _, listed := range c.cfg.Map.Tables {
		if !c.schema.Exists(listed.Name) {
			c.warn(fmt.Sprintf("the listed table %s does not exist yet", listed.Name), "create it through Riffle, or correct its name")
		}
	}
}

func (c *checker) checkRows(recorded *shardmap.Schema) {
	for shard, conn := range c.Conns {
		if conn == nil {
			continue
		}
		schema := c.schema.With(c.Catalogs[shard])
		for _, t := range schema.Catalog.StoredTables() {
			if err := c.Misplaced(shard, schema, t, recorded.Placement(t)); err != nil {
				c.report(fmt.Errorf("shard %s: %w", c.name(shard), err))
			}
		}
	}
	tables, err := c.applicationTables(c.Lead(), c.schema)
	c.report(err)
	for _, t := range tables {
		switch placed := c.schema.Placement(t); {
		case placed == nil:
			c.checkUnlisted(t)
		case !c.isEverywhere(t) || len(c.Conns) == 1:
		case placed.Placement == shardmap.Reference:
			c.checkCopies(t)
		default:
			c.report(c.RepeatedID(c.schema, t))
			c.checkSkew(t, placed)
		}
	}
}

// checkUnlisted covers the schemas with no listed table, which a start passes over.
func (c *checker) checkUnlisted(t *catalog.Table) {
	if c.schema.IsApplications(t.Name.Schema) {
		return
	}
	counts, err := c.aggregate(t, "count(*)")
	c.report(err)
	if sum(counts[1:]) > 0 {
		c.fail(fmt.Sprintf("%s is not listed, so its %d rows beyond the first shard would not be seen", t.Name, sum(counts[1:])),
			"list it in `tables` with its `key` or as `reference: true`")
	}
}

func (c *checker) checkCopies(t *catalog.Table) {
	if odd, copies, err := c.oddCopy(t); c.report(err) && odd >= 0 {
		c.fail(fmt.Sprintf("the reference table %s differs: its %d rows on shard %s are not the %d rows on shard %s",
			t.Name, copies[odd].Rows, c.name(odd), copies[c.Lead()].Rows, c.name(c.Lead())),
			"copy the right rows to every shard, and from then on write the table only through Riffle")
	}
}

func (c *checker) checkSkew(t *catalog.Table, placed *shardmap.Table) {
	key := t.Column(placed.Key)
	if key == nil || slices.ContainsFunc(c.Failures, func(err error) bool { return err != nil }) {
		return
	}
	counts, err := c.aggregate(t, "count(*)")
	if !c.report(err) {
		return
	}
	total, m := float64(sum(counts)), c.cfg.Map
	if placed.Placement == shardmap.Bits && key.Class == catalog.Integer {
		if small, err := c.hasSmallIDs(t, key.Name); c.report(err) && small {
			c.warn(fmt.Sprintf("%s is skewed: every %s is too small to have slot bits, so all its %.0f rows lie on shard %s",
				t.Name, key.Name, total, c.name(m.ShardOf(0))),
				"ids that Riffle generates will spread; to spread these rows too, give the table `placement: hash` and load it anew through Riffle")
			return
		}
	}
	for shard, count := range counts {
		share := total * float64(m.Shards[shard].Slots.Count()) / float64(m.Layout.SlotCount())
		if float64(count) > max(share*skewFactor, share+skewRows) {
			c.warn(fmt.Sprintf("%s is skewed: shard %s has %d of its %.0f rows, where its slots' share is %.0f", t.Name, c.name(shard), count, total, share),
				"choose a key with more, and more even, values than "+key.Name+" or use `placement: hash`, and load the table anew through Riffle")
		}
	}
}
