package postgres

import (
	"fmt"
	"log/slog"

	"riffle/internal/db"
)

// feedErasSQL gives the tables of format 1 their new columns, which rewrites no row.
// It locks the fed tables before the pending one, as writers do.
const feedErasSQL = `
FOR fed IN SELECT c.oid FROM riffle.feed_tables f JOIN pg_catalog.pg_namespace s ON s.nspname = f.schema_name::name
  JOIN pg_catalog.pg_class c ON c.relnamespace = s.oid AND c.relname = f.table_name::name AND c.relkind IN ('r', 'p')
LOOP
  EXECUTE pg_catalog.format('LOCK TABLE %%s IN SHARE ROW EXCLUSIVE MODE', fed);
END LOOP;
ALTER TABLE %[1]s ADD era bigint NOT NULL DEFAULT 0;
ALTER TABLE %[2]s ADD era bigint NOT NULL DEFAULT 0;
ALTER TABLE riffle.feed_tables ADD upgraded oid;
UPDATE riffle.feed_tables f SET upgraded = c.oid FROM pg_catalog.pg_namespace s JOIN pg_catalog.pg_class c ON c.relnamespace = s.oid
  WHERE s.nspname = f.schema_name::name AND c.relname = f.table_name::name;
DROP FUNCTION riffle.feed_attach(), riffle.feed_mend(boolean);`

// feedFirstSealsSQL vouches for the tables that are being recorded, and has their triggers replaced as clients' DDL does.
// Any other table that has rows gets a broken seal.
const feedFirstSealsSQL = `
INSERT INTO %[5]s SELECT relation, label, era, '' FROM riffle.feed_family() WHERE 2 = (
  SELECT count(*) FROM pg_catalog.pg_trigger WHERE tgrelid = relation AND tgenabled = 'A' AND tgname IN ('!riffle_feed', '!riffle_feed_record'));
PERFORM riffle.feed_mend(false, true);`

// feedRenewalSQL comes before the attacher is made anew. The tables that an earlier build recorded under
// a deferrable key are spared, since refusing them would cost every reader of the feed its place.
const feedRenewalSQL = `
ALTER TABLE riffle.feed_tables ADD spared boolean NOT NULL DEFAULT false;
UPDATE riffle.feed_tables SET spared = true WHERE label IN (SELECT label FROM ` + deferrableFedSQL + `);
DROP FUNCTION IF EXISTS riffle.feed_attach(boolean), riffle.feed_mend(boolean, boolean), riffle.feed_locked();`

// UpgradeFeed changes tables, functions and triggers in one transaction.
func (e *Engine) UpgradeFeed(admin db.Conn, o db.FeedObjects, _ []db.FedTable) error {
	if renewed, err := db.Strings(admin, `SELECT 1 FROM pg_catalog.pg_attribute
		WHERE attrelid = 'riffle.feed_tables'::pg_catalog.regclass AND attname = 'spared'`); len(renewed) > 0 || err != nil {
		return err
	}
	steps := feedRenewalSQL + feedAttacherSQL
	if sealed, err := e.HasOwnTable(admin, "", "feed_seals"); err != nil {
		return err
	} else if !sealed {
		steps = feedErasSQL + feedSequencerSQL + feedSpellerSQL + feedRecorderSQL + feedSealsSQL + steps + feedFirstSealsSQL
	}
	if _, err := db.Exec(admin, fmt.Sprintf(`DO $$ DECLARE fed regclass; BEGIN`+steps+`END $$`, o.Pending, o.Log, o.Bounds, o.Sequencer, o.Seals)); err != nil {
		return err
	}
	spared, err := db.Strings(admin, "SELECT label FROM riffle.feed_tables WHERE spared")
	for _, row := range spared {
		slog.Warn("a table stays on the feed although "+deferrableCause, "table", row[0], "fix", deferrableHint)
	}
	return err
}

// isSpared reports whether a table is spared, or will be by UpgradeFeed, before which there is no such column.
func (e *Engine) isSpared(admin db.Conn, table db.FedTable) (bool, error) {
	if listed, err := e.HasOwnTable(admin, "", "feed_tables"); !listed {
		return false, err
	}
	rows, err := db.Strings(admin, `SELECT 1 FROM riffle.feed_tables f
		WHERE label = $1 AND pg_catalog.to_jsonb(f) ->> 'spared' IS DISTINCT FROM 'false'`, table.Label)
	return len(rows) > 0, err
}
