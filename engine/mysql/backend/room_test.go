package backend

import (
	"slices"
	"strings"
	"testing"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

const limitsInFunction = "CREATE FUNCTION IF NOT EXISTS room() RETURNS text NO SQL " +
	"RETURN CONCAT(@@tmp_table_size >> 20, ' ', @@max_heap_table_size >> 20)"

func stageKilobytes(t *testing.T, c *Conn, count int) {
	t.Helper()
	like := &db.Query{SQL: "SELECT CAST('' AS CHAR(1000)) AS c1 LIMIT 0"}
	types, err := c.Inspect(like)
	check(t, err)
	check(t, c.Stage("staged", like, types, nil, &db.Static{Left: slices.Repeat([]db.Row{{[]byte(strings.Repeat("x", 1000))}}, count)}))
}

func TestALargeStageHasRoomUntilItIsDropped(t *testing.T) {
	c := dial(t)
	run(t, c, limitsInFunction)
	stageKilobytes(t, c, 100)
	expect(t, c, "SELECT room()", "16 16")
	c.Unstage()
	for _, taints := range []bool{false, true, false} {
		stageKilobytes(t, c, 2000)
		if expect(t, c, "SELECT room()", "128 128"); taints {
			c.Taint()
		}
		c.Unstage()
		expect(t, c, "SELECT room()", "16 16")
	}
}

func TestChosenLimitsStay(t *testing.T) {
	memory := "connection_memory_limit"
	if dial(t).server.Maria {
		memory = "max_session_mem_used"
	}
	for name, want := range map[string]string{"tmp_table_size": "64 16", "max_heap_table_size": "16 64", memory: "16 16"} {
		c := dial(t)
		run(t, c, limitsInFunction)
		set(t, c, nil, "SET "+name+" = 67108864", name)
		stageKilobytes(t, c, 2000)
		expect(t, c, "SELECT room()", want)
		c.Unstage()
		expect(t, c, "SELECT room()", want)
	}
}

func TestRoomIsNotTheClients(t *testing.T) {
	c := dial(t)
	stageKilobytes(t, c, 2000)
	expect(t, c, "SELECT @@TMP_TABLE_SIZE >> 20, COUNT(*) FROM staged", "16", "2000")
	c.Unstage()
	run(t, c, limitsInFunction)
	stageKilobytes(t, c, 2000)
	if rows, err := db.AllStrings(c.Start(&db.Query{SQL: "SELECT room()", RunsCode: true})); err != nil || rows[0][0] != "16 16" {
		t.Errorf("stored code finds the limits at %v, %v", rows, err)
	}
	c.Unstage()
	stageKilobytes(t, c, 2000)
	settings, err := c.Capture(nil, []string{wire.AnySetting})
	check(t, err)
	if value, changed := valuesOf(settings)["tmp_table_size"]; changed {
		t.Errorf("the client's session has taken on a tmp_table_size of %s", value)
	}
}
