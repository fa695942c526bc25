package frontend

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// copiedRowBytes is the largest row that is copied into the output whole; the cells of a larger one go from where they lie.
const copiedRowBytes = 64 << 10

func (c *conn) sendRow(row db.Row) {
	out, size := wire.AppendRowHeader(c.net.Out, row)
	if size <= copiedRowBytes {
		for _, cell := range row {
			out = wire.AppendCell(out, cell)
		}
		c.net.Out = out
		c.flushIfFull()
		return
	}
	c.net.Out = out
	for _, cell := range row {
		if cell == nil {
			c.net.Out = wire.AppendCell(c.net.Out, nil)
		} else if c.gone == nil {
			c.net.Out = wire.AppendInt32(c.net.Out, len(cell))
			c.gone = c.net.Append(cell)
		}
		c.flushIfFull()
	}
}

func (c *conn) flushIfFull() {
	if c.gone == nil {
		c.gone = c.net.FlushIfFull()
	}
}

func (c *conn) sendColumns(columns []db.Column, format db.Format) {
	if columns == nil {
		c.net.Out = wire.AppendEmpty(c.net.Out, wire.NoData)
	} else {
		c.net.Out = wire.AppendColumns(c.net.Out, columns, format)
	}
}

func (c *conn) ready() {
	c.report()
	status := [...]byte{client.Idle: wire.TxIdle, client.InTransaction: wire.TxOpen, client.Failed: wire.TxFailed}[c.session.Status()]
	c.net.Out = append(c.net.Out, wire.ReadyForQuery, 0, 0, 0, 5, status)
	c.idle = true
}

// report tells the client of the settings that have changed.
func (c *conn) report() {
	settings := c.session.Settings()
	if settings == c.reported {
		return
	}
	for _, s := range settings.Reported {
		if c.reported == nil || !slices.Contains(c.reported.Reported, s) {
			c.net.Out = wire.AppendTexts(c.net.Out, wire.ParameterStatus, s.Name, s.Value)
		}
	}
	c.reported = settings
}

// Notice passes on a shard's notice, or a warning of Riffle's.
func (c *conn) Notice(notice *sqlerr.Error) {
	severity := "WARNING"
	if notice.SQLState == "00000" {
		severity = "NOTICE"
	}
	c.Notify(c.appendError(nil, wire.NoticeResponse, severity, notice))
}

// Notify passes on a whole message.
func (c *conn) Notify(message []byte) {
	if c.watching {
		_, _ = c.net.Socket().Write(message) // the client's goroutine finds out by reading
		return
	}
	c.net.Out = append(c.net.Out, message...)
	c.flushIfFull()
}

// sendError reports an error, unless the session is to end with it.
func (c *conn) sendError(err error) {
	e := sqlerr.From(err)
	if e.Fatal != nil {
		c.gone = e.Fatal
		return
	}
	c.net.Out = c.appendError(c.net.Out, wire.ErrorResponse, "ERROR", e)
	if reason := c.farewell.Load(); reason != nil {
		c.gone = reason // what it has sent ahead must not run
	}
}

// sendFatal tells the client why it is dropped, unless it has left.
func (c *conn) sendFatal(err error) {
	e, _ := errors.AsType[*sqlerr.Error](err)
	if e = cmp.Or(c.farewell.Load(), e); e != nil {
		_ = c.socket.SetDeadline(time.Now().Add(farewellTime))
		c.net.Out = wire.AppendError(c.net.Out, wire.ErrorResponse, "FATAL", e)
		_ = c.net.Flush()
	}
}
