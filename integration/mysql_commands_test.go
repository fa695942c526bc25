package integration

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
	"riffle/internal/sqltext"
)

func fourBytes(n uint32) string { return string(binary.LittleEndian.AppendUint32(nil, n)) }

// executeWith is the body of COM_STMT_EXECUTE for a statement with one BIGINT parameter.
func executeWith(statement string, cursor byte, value int64, sendType bool) string {
	types := "\x00"
	if sendType {
		types = "\x01\x08\x00"
	}
	return statement + string(cursor) + fourBytes(1) + "\x00" + types + string(binary.LittleEndian.AppendUint64(nil, uint64(value)))
}

// dirty gives a session every kind of state, and forgotten reads it back.
func dirty(c *rawMySQL) []string {
	return []string{
		c.query("SET @kept = 5, time_zone = '+02:00'"), c.query("CREATE TEMPORARY TABLE basket (n int)"),
		c.query("BEGIN"), c.query(addCoins(1, 1)), c.query(addCoins(2, 1)),
	}
}

func forgotten(c *rawMySQL, statement string) []string {
	return []string{
		c.query("SELECT @kept, @@time_zone, coins FROM wallets ORDER BY id"), c.query("SELECT n FROM basket"),
		c.command(mysql.COM_STMT_EXECUTE, executeWith(statement, 0, 1, true)),
	}
}

func fetchAll(c *rawMySQL) (seen []string) {
	const fetchBits = mysql.SERVER_STATUS_CURSOR_EXISTS | mysql.SERVER_STATUS_LAST_ROW_SEND
	statements := []string{
		c.prepare("SELECT id, price, delivered_at FROM parcels WHERE weight < ? ORDER BY label, id"),
		c.prepare("SELECT id FROM parcels WHERE customer_id = #{customer 2} AND weight < ? ORDER BY id"),
		c.prepare("SELECT weight, count(*) FROM parcels WHERE weight < ? GROUP BY weight ORDER BY weight"),
	}
	for _, statement := range statements {
		seen = append(seen, c.command(mysql.COM_STMT_EXECUTE, executeWith(statement, 1, 20, true)))
		_, status := c.untilEOF()
		seen = append(seen, fmt.Sprint("opened ", status&fetchBits))
	}
	for _, count := range []uint32{1, 7, 10_000} {
		for _, statement := range statements {
			c.send(mysql.COM_STMT_FETCH, statement+fourBytes(count))
			rows, status := c.untilEOF()
			for _, row := range rows {
				seen = append(seen, string(row))
			}
			seen = append(seen, fmt.Sprint("last row sent ", status&mysql.SERVER_STATUS_LAST_ROW_SEND != 0))
		}
		seen = append(seen, c.query("SELECT id FROM customers ORDER BY credit, id LIMIT 2"))
	}
	return append(seen, c.command(mysql.COM_STMT_FETCH, statements[0]+fourBytes(1)))
}

func TestMySQLCommands(t *testing.T) {
	scripts := map[string]func(*rawMySQL) []string{
		"handshake": func(c *rawMySQL) []string {
			return []string{c.version, fmt.Sprint(strings.Contains(c.query("SELECT concat('<', connection_id(), '>')"), fmt.Sprintf("<%d>", c.id)))}
		},
		"ping, init-db and statistics": func(c *rawMySQL) []string {
			return []string{
				c.command(mysql.COM_PING, ""), c.command(mysql.COM_INIT_DB, localdb.Database), c.command(mysql.COM_INIT_DB, "elsewhere"),
				c.query("SELECT database()"), fmt.Sprint(strings.HasPrefix(c.command(mysql.COM_STATISTICS, ""), "Uptime: ")),
			}
		},
		"field list": func(c *rawMySQL) (names []string) {
			c.send(mysql.COM_FIELD_LIST, "customers\x00")
			packets, _ := c.untilEOF()
			for _, packet := range packets {
				names = append(names, string(must(mysql.FieldData(packet).Parse())(c.t).Name))
			}
			return names
		},
		"transaction status": func(c *rawMySQL) (seen []string) {
			for _, sql := range []string{"BEGIN", addCoins(2, 1), "COMMIT", "SET autocommit = 0", addCoins(3, 1), "ROLLBACK"} {
				c.send(mysql.COM_QUERY, testbed.Inline(sql))
				reply := c.read()
				seen = append(seen, fmt.Sprintf("%s: % x, status %d", sql, reply[:3], reply[3]&byte(mysql.SERVER_STATUS_IN_TRANS|mysql.SERVER_STATUS_AUTOCOMMIT)))
			}
			return seen
		},
		"the text of an UPDATE's reply": func(c *rawMySQL) []string {
			c.send(mysql.COM_QUERY, "UPDATE wallets SET coins = IF(memo LIKE 'w1%', 5, coins)")
			_, text, _ := strings.Cut(string(c.read()), "Rows matched")
			return []string{text}
		},
		"empty queries, and one that ends in NUL": func(c *rawMySQL) []string {
			return []string{c.query(" "), c.query(";"), c.query("/* nothing */"), c.query("SELECT 1\x00")}
		},
		"the flags by which clients quote": func(c *rawMySQL) []string {
			c.send(mysql.COM_QUERY, "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
			return []string{fmt.Sprint(c.read()[4] & 0x82)}
		},
		"the statement that was prepared last": func(c *rawMySQL) []string {
			last := executeWith(fourBytes(math.MaxUint32), 0, 1, true)
			c.prepare("DO ?")
			return []string{c.command(mysql.COM_STMT_EXECUTE, last), c.command(mysql.COM_STMT_PREPARE, "DO ? ?"), c.command(mysql.COM_STMT_EXECUTE, last)}
		},
		"more warnings than are kept": func(c *rawMySQL) []string {
			return []string{c.query("SET max_error_count = 3"), c.query("INSERT IGNORE INTO wallets (id, coins) SELECT id, 1 FROM wallets"),
				c.query("SHOW COUNT(*) WARNINGS"), c.query("DO 1/0, 2/0, 3/0, 4/0"), c.query("SHOW COUNT(*) WARNINGS")}
		},
		"warnings after a statement without tables": func(c *rawMySQL) (seen []string) {
			for _, sql := range []string{"COMMIT", "SELECT 1", "SET @a = 1", "DO CAST('x' AS SIGNED)", "SELECT count(*) FROM wallets"} {
				seen = append(seen, c.query("DO 1/0"), c.query(sql), c.query("SHOW WARNINGS"))
			}
			return seen
		},
		"a SIGNAL with a number of the server's": func(c *rawMySQL) []string {
			return []string{c.query("BEGIN"), c.query(addCoins(0, 1)), c.query("SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1153"),
				c.query("SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1213"), c.query("SELECT sum(coins) FROM wallets"), c.query("ROLLBACK")}
		},
		"collations that the two servers number differently": func(c *rawMySQL) (seen []string) {
			for _, collation := range map[bool][]uint16{true: {608, 1032, 2304}, false: {278, 309}}[strings.Contains(c.version, "MariaDB")] {
				seen = append(seen, c.changeUserWith(localdb.Password, collation), c.query("SELECT @@character_set_client, @@collation_connection, 'a' = 'a '"))
			}
			return seen
		},
		"binary times as text": func(c *rawMySQL) (seen []string) {
			const day = "\xe4\x07\x01\x02"
			for _, typed := range []string{"\x0b\x00\x0c\x00\x00\x00\x00\x00\x03\x04\x05\x20\xa1\x07\x00", "\x0b\x00\x08\x00\x00\x00\x00\x00\x03\x04\x05",
				"\x0c\x00\x07" + day + "\x03\x04\x05", "\x0c\x00\x0b" + day + "\x03\x04\x05\x20\xa1\x07\x00", "\x0c\x00\x04" + day} {
				for _, sql := range []string{"INSERT IGNORE INTO stock (sku) VALUES (?)", "UPDATE wallets SET memo = concat('/', ?)"} {
					c.query("BEGIN")
					reply := c.command(mysql.COM_STMT_EXECUTE, c.prepare(sql)+"\x00"+fourBytes(1)+"\x00\x01"+typed)
					seen = append(seen, fmt.Sprintf("%s of %x: %s %s", sql, typed, reply,
						c.query("SELECT memo FROM wallets WHERE memo LIKE '%:%' UNION SELECT sku FROM stock WHERE sku LIKE '%:%' ORDER BY 1")))
					c.query("ROLLBACK")
				}
			}
			return seen
		},
		"reset connection": func(c *rawMySQL) []string {
			statement := c.prepare("SELECT ?")
			return append(append(dirty(c), c.command(mysql.COM_RESET_CONNECTION, "")), forgotten(c, statement)...)
		},
		"change user": func(c *rawMySQL) []string {
			statement := c.prepare("SELECT ?")
			return append(append(dirty(c), c.changeUser(localdb.Password)), forgotten(c, statement)...)
		},
		"change user with a wrong password": func(c *rawMySQL) []string { return []string{c.changeUser("guess")} },
		"cursor fetches":                    fetchAll,
		"types are sent once": func(c *rawMySQL) (seen []string) {
			statement := c.prepare("SELECT name FROM customers WHERE id = ?")
			for n := range 6 {
				c.command(mysql.COM_STMT_EXECUTE, executeWith(statement, 0, testbed.CustomerID(n), n == 0))
				c.untilEOF()
				rows, _ := c.untilEOF()
				seen = append(seen, fmt.Sprintf("%q", rows))
			}
			seen = append(seen, c.command(mysql.COM_STMT_RESET, statement))
			c.send(mysql.COM_STMT_CLOSE, statement)
			return append(seen, c.command(mysql.COM_STMT_RESET, statement))
		},
	}
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		for name, script := range scripts {
			t.Run(name, func(t *testing.T) {
				bed.Reset(t)
				replies := func(address string) (rows [][]string) {
					for _, reply := range script(dialRawMySQL(t, address, mysql.AUTH_NATIVE_PASSWORD)) {
						rows = append(rows, []string{reply})
					}
					return rows
				}
				check(t, testbed.DiffRows(replies(bed.Riffles[0].Address), replies(bed.OracleAddress())))
			})
		}
		dialRawMySQL(t, bed.Riffles[0].Address, mysql.AUTH_CACHING_SHA2_PASSWORD)
	})
}

func TestSessionsStartAsTheShardsDo(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, _ *testbed.Bed) {
		cluster := testbed.Private(t, testbed.MySQL, localdb.Options{})
		for _, shard := range cluster.ConnectShards(t) {
			shard.Exec("SET GLOBAL autocommit = 0, GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES'")
		}
		script := func(address string) [][]string {
			c := dialRawMySQL(t, address, mysql.AUTH_NATIVE_PASSWORD)
			undone := func() []string {
				return []string{c.query("INSERT INTO wallets (id, coins) VALUES (#{customer 0}, 1)"), c.query("ROLLBACK"), c.query("SELECT count(*), @@autocommit FROM wallets")}
			}
			return [][]string{{fmt.Sprint(c.status & mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED)}, undone(), {c.query("SET autocommit = 1"), c.command(mysql.COM_RESET_CONNECTION, "")}, undone(),
				{c.changeUser(localdb.Password)}, undone(), {c.query("ROLLBACK")}}
		}
		check(t, testbed.DiffRows(script(cluster.StartRiffle(t, "").Address), script(cluster.Shards[0].Server.Address())))
	})
}

// results reads a whole reply: its rows, and which of its results hold OUT parameters.
func results(c *rawMySQL) (seen [][]string) {
	for {
		head := c.read()
		if head[0] == mysql.OK_HEADER || head[0] == mysql.ERR_HEADER {
			return append(seen, []string{outcome(head)})
		}
		_, status := c.untilEOF()
		rows, _ := c.untilEOF()
		seen = append(seen, []string{fmt.Sprintf("%q, output %t", rows, status&mysql.SERVER_PS_OUT_PARAMS != 0)})
	}
}

func TestResultsOfProcedures(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		for name, body := range map[string]string{"raise": "SET n = n + 1", "show_and_raise": "BEGIN SELECT n; SET n = n + 1; END"} {
			pair.Exec("CREATE PROCEDURE " + name + "(INOUT n bigint) " + body)
			defer pair.Exec("DROP PROCEDURE " + name)
			for _, capabilities := range []uint32{0, mysql.CLIENT_MULTI_RESULTS, mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PS_MULTI_RESULTS} {
				call := func(address string) [][]string {
					c := dialRawMySQLWith(t, address, mysql.AUTH_NATIVE_PASSWORD, capabilities)
					c.send(mysql.COM_STMT_EXECUTE, executeWith(c.prepare("CALL "+name+"(?)"), 0, 7, true))
					return results(c)
				}
				if err := testbed.DiffRows(call(bed.Riffles[0].Address), call(bed.OracleAddress())); err != nil {
					t.Errorf("%s with capabilities %#x: %v", name, capabilities, err)
				}
			}
		}
	})
}

func TestRefusedExecutionLeavesNothingBehind(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		c := dialRawMySQL(t, bed.Riffles[0].Address, mysql.AUTH_NATIVE_PASSWORD)
		statement := c.prepare("SELECT concat('<', ?, '>')")
		asText := statement + "\x00" + fourBytes(1) + "\x00\x01\xfd\x00"
		expect := func(body, want string) {
			t.Helper()
			if reply := c.command(mysql.COM_STMT_EXECUTE, body); len(reply) > 1 {
				t.Fatalf("got %s, want %s", reply, want)
			}
			c.untilEOF()
			if rows, _ := c.untilEOF(); !strings.HasSuffix(string(rows[0]), want) {
				t.Errorf("got %q, want %s", rows, want)
			}
		}
		refused := func() {
			t.Helper()
			if reply := outcome(c.read()); !strings.HasPrefix(reply, "error") {
				t.Fatalf("got %q, want an error", reply)
			}
		}
		expect(asText+"\x01a", "<a>")
		c.send(mysql.COM_STMT_SEND_LONG_DATA, statement+"\x09\x00for no parameter")
		c.send(mysql.COM_STMT_EXECUTE, executeWith(statement, 0, 1, true))
		refused()
		expect(executeWith(statement, 0, 2, false), "<2>")

		c.send(mysql.COM_STMT_SEND_LONG_DATA, statement+"\x00\x00stale")
		frame := append([]byte{mysql.COM_STMT_EXECUTE}, asText...)
		frame = append(frame, make([]byte, mysql.MaxPayloadLen-len(frame))...)
		c.sequence = 0
		for range sqltext.MaxBytes/len(frame) + 1 {
			c.write(frame)
		}
		c.write(nil)
		refused()
		expect(asText+"\x01b", "<b>")
	})
}

func TestKeyComputedFromBinaryTime(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		conn := bed.Riffles[0].Connect(t)
		conn.Exec("CREATE TABLE tokens (id varchar(40) COLLATE utf8mb4_bin PRIMARY KEY, twin varchar(40) COLLATE utf8mb4_bin)")
		defer conn.Exec("DROP TABLE tokens")
		c := dialRawMySQL(t, bed.Riffles[0].Address, mysql.AUTH_NATIVE_PASSWORD)
		const asDateTime, wholeSecond = "\x0c\x00", "\x07\xe4\x07\x01\x02\x03\x04\x05"
		execution := c.prepare("INSERT INTO tokens VALUES (concat(?, 'x'), concat(?, 'x'))") + "\x00" + fourBytes(1) + "\x00\x01" +
			asDateTime + asDateTime + wholeSecond + wholeSecond
		if reply := c.command(mysql.COM_STMT_EXECUTE, execution); reply != "ok" {
			t.Fatal(reply)
		}
		if row := conn.Rows("SELECT id, twin FROM tokens")[0]; row[0] != row[1] {
			t.Errorf("one expression gave %s in the key and %s beside it", row[0], row[1])
		}
	})
}

func TestMalformedMySQLCommands(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		bystander := bed.Connect(t)
		for name, payload := range map[string]func(statement string) string{
			"an empty packet":          func(string) string { return "" },
			"an unknown command":       func(string) string { return "\x7e" },
			"an empty query":           func(string) string { return "\x03" },
			"an unknown statement":     func(string) string { return "\x17" + executeWith(fourBytes(999), 0, 1, true) },
			"a statement id cut short": func(string) string { return "\x17\x63" },
			"no parameters":            func(s string) string { return "\x17" + s + "\x00" + fourBytes(1) },
			"types cut short":          func(s string) string { return "\x17" + s + "\x00" + fourBytes(1) + "\x00\x01" },
			"a fetch with no cursor":   func(s string) string { return "\x1c" + s + fourBytes(1) },
			"a change of user cut off": func(string) string { return "\x11app" },
		} {
			t.Run(name, func(t *testing.T) {
				c := dialRawMySQL(t, bed.Riffles[0].Address, mysql.AUTH_NATIVE_PASSWORD)
				bytes := payload(c.prepare("SELECT name FROM customers WHERE id = ?"))
				c.sequence = 0
				c.write([]byte(bytes))
				if reply, err := c.tryRead(); isTimeout(err) || (err == nil && reply[0] != mysql.ERR_HEADER) {
					t.Errorf("got %q and %v, want an error or a closed connection", reply, err)
				}
			})
		}
		bystander.WantValue("SELECT count(*) FROM regions", "6")
	})
}
