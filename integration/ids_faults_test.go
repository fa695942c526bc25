package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"riffle/integration/testbed"
)

// A Riffle has given an id to an INSERT that waits on its shard, and then cannot tell anyone.
func TestExplicitIDMeetsOneOfAFailingRiffle(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		importer, blocker, shards, pick := bed.Connect(t), bed.Connect(t), bed.ConnectShards(t), bed.Engine.Pick
		importer.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY)", "INSERT INTO drafts VALUES (#{customer 1}), (#{customer 2})",
			"CREATE TABLE replies (id "+pick("serial", "int AUTO_INCREMENT")+" PRIMARY KEY, draft_id bigint NOT NULL, note text)")
		if bed.Engine == testbed.Postgres {
			importer.Exec("CREATE FUNCTION await() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM FROM drafts WHERE id = NEW.draft_id FOR UPDATE; RETURN NEW; END$$")
			defer importer.Exec("DROP FUNCTION await")
		}
		defer importer.Exec("DROP TABLE replies, drafts")
		importer.Exec("CREATE TRIGGER await BEFORE INSERT ON replies FOR EACH ROW " +
			pick("EXECUTE FUNCTION await()", "BEGIN DECLARE n bigint; SELECT count(*) INTO n FROM drafts WHERE id = NEW.draft_id FOR UPDATE; END"))
		defer blocker.Exec("ROLLBACK")
		explicit := func(id string) string { return "INSERT INTO replies VALUES (" + id + ", #{customer 2}, NULL)" }
		waiting := func() int {
			return bed.Running(shards[1:2], pick("INSERT INTO replies%draft_id", "INTO n FROM drafts"))
		}
		block := func(r *testbed.Riffle) (id string, done <-chan testbed.Result) {
			c := r.Connect(t)
			c.Exec("INSERT INTO replies (draft_id) VALUES (#{customer 1})")
			id = c.Value("SELECT " + pick("lastval()", "last_insert_id()") + " + 1")
			blocker.Exec("BEGIN", "SELECT id FROM drafts WHERE id = #{customer 1} FOR UPDATE")
			done = c.Start("INSERT INTO replies (draft_id) VALUES (#{customer 1})")
			testbed.Eventually(t, "the INSERT waits", func() bool { return waiting() == 1 })
			return id, done
		}
		// A server may give up a statement whose client has gone, and then the id is free.
		importWhileBlocked := func(id string) {
			imported := importer.Start(explicit(id))
			time.Sleep(time.Second) // for an import that does not wait to get ahead
			blocker.Exec("ROLLBACK")
			testbed.Eventually(t, "the INSERT ends", func() bool { return waiting() == 0 })
			<-imported
			importer.Run(explicit(id), testbed.Plain)
			importer.WantValue("SELECT count(*) FROM replies WHERE id = "+id, "1")
		}

		relay := testbed.StartRelay(t, bed.Shards[1].Server.Address())
		riffle := must(bed.TryRiffle(t, strings.Replace(bed.Config(), bed.Shards[1].URL,
			strings.Replace(bed.Shards[1].URL, bed.Shards[1].Server.Address(), relay.Address, 1), 1)))(t)
		id, done := block(riffle)
		relay.Cut()
		if r := <-done; r.State != "08007" {
			t.Errorf("got %v, want an unknown outcome", r.Err)
		}
		importWhileBlocked(id)

		t.Log("the INSERT is still on its way when its Riffle has ended")
		c := riffle.Connect(t)
		testbed.Eventually(t, "the shard is back", func() bool {
			return c.Run("INSERT INTO replies (draft_id) VALUES (#{customer 1})", testbed.Plain).Err == nil
		})
		id = c.Value("SELECT " + pick("lastval()", "last_insert_id()") + " + 1")
		relay.Delay("a slow packet")
		done = c.Start("INSERT INTO replies (draft_id, note) VALUES (#{customer 1}, 'a slow packet')")
		testbed.Eventually(t, "the INSERT is sent", relay.Sprung)
		riffle.Kill()
		<-done
		wantFailure(t, importer, explicit(id), "40001")
		relay.Deliver()
		importer.Run(explicit(id), testbed.Plain)
		importer.WantValue("SELECT count(*) FROM replies WHERE id = "+id, "1")

		riffle = bed.StartRiffle(t)
		id, _ = block(riffle)
		riffle.Signal(t, syscall.SIGSTOP)
		wantFailure(t, importer, explicit(id), "40001")
		riffle.Kill()
		importWhileBlocked(id)
		importer.Exec(explicit(id + " + 1"))
	})
}
