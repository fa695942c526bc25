package backend

import (
	"fmt"
	"strings"
)

// A server sorts, groups and computes windows in tables of its own, which move to disk when they outgrow its limits.
// That makes MariaDB's window over a million rows half again as slow, and MySQL's four times.
const (
	factoryRoom = 16 << 20
	ampleRoom   = 128 << 20
	// largeStage is the size of loaded text beside which the round trips that change the limits cost nothing.
	largeStage = 1 << 20
)

// untuned gives a row unless someone has chosen the limits, or bounded a session's memory.
var untuned = fmt.Sprintf("SELECT 1 FROM DUAL WHERE @@tmp_table_size = %d AND @@max_heap_table_size = %[1]d"+
	" /*M! AND @@max_session_mem_used >= 1 << 60 */ /*!80028 AND @@connection_memory_limit >= 1 << 60 */ LIMIT 1", factoryRoom)

func (c *Conn) setRoom(size int) error {
	return c.exec(fmt.Sprintf("SET SESSION tmp_table_size = %d, max_heap_table_size = %[1]d", size))
}

// makeRoom raises the limits until yieldRoom. It needs a lenient sql_mode, in which a server's maximum clips them.
func (c *Conn) makeRoom() error {
	if c.roomy {
		return nil
	}
	_, row, err := c.first(untuned)
	if err != nil || row == nil {
		return err
	}
	err = c.setRoom(ampleRoom)
	c.roomy = true // even a SET that failed may have changed one
	return err
}

// yieldRoom puts the limits back, and closes the connection if it cannot.
func (c *Conn) yieldRoom() error {
	if !c.roomy {
		return nil
	}
	c.roomy = false
	err := c.setRoom(factoryRoom)
	if err != nil {
		c.Close()
	}
	return err
}

// mayShowRoom reports whether a statement may read the limits, which must then be the client's.
func mayShowRoom(sql string) bool {
	sql = strings.ToLower(sql)
	return strings.Contains(sql, "_table_size") || strings.Contains(sql, "_variables")
}
