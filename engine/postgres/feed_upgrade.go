package postgres

import (
	"fmt"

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

// UpgradeFeed changes tables, functions and triggers in one transaction.
func (e *Engine) UpgradeFeed(admin db.Conn, o db.FeedObjects, _ []db.FedTable) error {
	if sealed, err := e.HasOwnTable(admin, "", "feed_seals"); sealed || err != nil {
		return err
	}
	_, err := db.Exec(admin, fmt.Sprintf(`DO $$ DECLARE fed regclass; BEGIN`+
		feedErasSQL+feedSequencerSQL+feedSpellerSQL+feedRecorderSQL+feedSealsSQL+feedAttacherSQL+feedFirstSealsSQL+
		`END $$`, o.Pending, o.Log, o.Bounds, o.Sequencer, o.Seals))
	return err
}
