package mysql

import (
	"errors"
	"fmt"
	"slices"

	codes "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/backend"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	exactText     = " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	feedTimestamp = " timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)"
	changeColumns = "era bigint NOT NULL, table_name varchar(130)" + exactText + " NOT NULL, operation varchar(6)" + exactText + " NOT NULL, " +
		"row_data longtext" + exactText + " NOT NULL, changed_at" + feedTimestamp
)

// feedSequencerSQL cannot find and move its changes in one snapshot. A transaction that commits in between may have
// changes both below the range and in it, so then nothing is moved, and the next call starts lower.
// Where statements are logged, the move reads past the transaction's snapshot, and so must that check.
// It deletes by primary key, since a scan would wait for the rows of open transactions.
const feedSequencerSQL = `CREATE PROCEDURE IF NOT EXISTS %[4]s() SQL SECURITY INVOKER BEGIN
  DECLARE base, low, high, late bigint;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
  START TRANSACTION;
  SELECT head INTO base FROM %[3]s WHERE id = 1 FOR UPDATE;
  SELECT (SELECT n FROM %[1]s ORDER BY n LIMIT 1), (SELECT n FROM %[1]s ORDER BY n DESC LIMIT 1) INTO low, high;
  IF low IS NOT NULL THEN
    INSERT INTO %[2]s (seq, era, table_name, operation, row_data, changed_at)
      SELECT base + 1 + n - low, era, table_name, operation, row_data, changed_at FROM %[1]s WHERE n BETWEEN low AND LEAST(high, low + 9999);
    SELECT count(*) INTO late FROM %[1]s WHERE n < low;
    IF late = 0 AND @@log_bin AND @@binlog_format = 'STATEMENT' THEN
      SELECT count(*) INTO late FROM %[1]s WHERE n < low FOR UPDATE SKIP LOCKED;
    END IF;
  END IF;
  IF late = 0 THEN
    DELETE %[1]s FROM %[2]s STRAIGHT_JOIN %[1]s FORCE INDEX (PRIMARY) ON n = seq - base - 1 + low WHERE seq > base;
    SELECT max(seq) INTO high FROM %[2]s;
    UPDATE %[3]s SET head = high WHERE id = 1;
    COMMIT;
  ELSE
    ROLLBACK;
  END IF;
END`

// feedRecorderSQL is what the triggers call. If each wrote the table itself, LOCK TABLES would open that thrice,
// and MariaDB would then fail every write with error 1442.
const feedRecorderSQL = "CREATE PROCEDURE IF NOT EXISTS %s(its_era bigint, its_table varchar(130)" + exactText + ", its_operation varchar(6)" + exactText +
	", its_row longtext" + exactText + ") SQL SECURITY INVOKER" +
	" INSERT INTO %s (era, table_name, operation, row_data) VALUES (its_era, its_table, its_operation, its_row)"

const feedSealsSQL = "CREATE TABLE IF NOT EXISTS %s (label varchar(130)" + exactText + " PRIMARY KEY, era bigint NOT NULL," +
	" seal longtext" + exactText + " NOT NULL) ENGINE = InnoDB"

// CreateFeed makes the feed's tables and routines. The row of bounds comes last, and shows that all is there.
func (*Engine) CreateFeed(admin db.Conn, o db.FeedObjects) error {
	if rows, err := db.Strings(admin, "SELECT 1 FROM "+o.Bounds); len(rows) > 0 || err != nil && !hasCode(err, codes.ER_NO_SUCH_TABLE) {
		return err
	}
	return execAll(admin,
		"CREATE TABLE IF NOT EXISTS "+o.Pending+" (n bigint AUTO_INCREMENT PRIMARY KEY, "+changeColumns+") ENGINE = InnoDB",
		"CREATE TABLE IF NOT EXISTS "+o.Log+" (seq bigint PRIMARY KEY, listed_at"+feedTimestamp+", "+changeColumns+") ENGINE = InnoDB",
		"CREATE TABLE IF NOT EXISTS "+o.Bounds+" (id int PRIMARY KEY, head bigint NOT NULL, trimmed bigint NOT NULL,"+
			" stamp bigint NOT NULL, torn int NOT NULL) ENGINE = InnoDB",
		fmt.Sprintf(feedSealsSQL, o.Seals),
		fmt.Sprintf(feedRecorderSQL, o.Recorder, o.Pending),
		fmt.Sprintf(feedSequencerSQL, o.Pending, o.Log, o.Bounds, o.Sequencer),
		"INSERT IGNORE INTO "+o.Bounds+" VALUES (1, 0, 0, 0, 0)")
}

func execAll(conn db.Conn, statements ...string) error {
	for _, sql := range statements {
		if _, err := db.Exec(conn, sql); err != nil {
			return err
		}
	}
	return nil
}

const (
	cascadeCause = "a foreign key's CASCADE or SET NULL changes rows without firing triggers"
	cascadeHint  = "declare the key with RESTRICT, and change the rows with statements"
	engineCause  = "it would not be an InnoDB table, whose changes commit together with their record"
)

// CheckFed refuses all but an InnoDB table that no foreign key's action can change.
func (*Engine) CheckFed(admin db.Conn, table db.FedTable) error {
	for _, fault := range []struct{ query, cause, hint string }{
		{"tables WHERE table_schema = ? AND table_name = ? AND NOT engine <=> 'InnoDB'", "it is not an InnoDB table", "name InnoDB tables only"},
		{"referential_constraints WHERE constraint_schema = ? AND table_name = ? AND " +
			"(update_rule NOT IN ('RESTRICT', 'NO ACTION') OR delete_rule NOT IN ('RESTRICT', 'NO ACTION'))", cascadeCause, cascadeHint},
	} {
		rows, err := backend.List(admin, "SELECT 1 FROM information_schema."+fault.query, table.Name.Schema, table.Name.Name)
		if err != nil {
			return err
		} else if len(rows) > 0 {
			return sqlerr.Refuse("cannot record the changes of "+table.Label, fault.cause, fault.hint)
		}
	}
	return nil
}

// ReattachFeed is empty: a change of the schema has committed by the time it returns.
func (*Engine) ReattachFeed(bool) string { return "" }

// HoldEmpty cannot be done in a transaction, which a change of the schema ends.
func (*Engine) HoldEmpty(db.Conn, *catalog.Table) (bool, error) { return false, errors.ErrUnsupported }

// EscapesFeed knows the ways in which rows come and go without firing a trigger.
func (*Engine) EscapesFeed(words []string) (cause, hint string, ifRows bool) {
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "=" })
	for i := 1; i < len(words); i++ {
		switch before, word := words[i-1], words[i]; {
		case (before == "delete" || before == "update") && (word == "cascade" || word == "set"):
			return cascadeCause, cascadeHint, false
		case before == "engine" && slices.Contains([]string{"myisam", "aria", "memory", "heap", "csv", "archive", "blackhole", "merge", "mrg_myisam"}, word):
			return engineCause, "use InnoDB", false
		case word == "partition" && slices.Contains([]string{"drop", "truncate", "exchange", "convert"}, before),
			word == "tablespace" && (before == "discard" || before == "import"), word == "ignore" && i == 1, word == "replace" && i == 2:
			cause, hint, ifRows = "rows would come or go without being listed", "move or remove them with INSERT and DELETE", true
		}
	}
	return cause, hint, ifRows
}

// SequenceChanges calls the sequencer.
func (*Engine) SequenceChanges(o db.FeedObjects) string { return "CALL " + o.Sequencer + "()" }

// Micros does not depend on the session's time zone.
func (*Engine) Micros(expr string) string {
	return "CAST(UNIX_TIMESTAMP(" + expr + ") * 1000000 AS SIGNED)"
}

// textLiteral means the same in every SQL mode and character set.
func textLiteral(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }
