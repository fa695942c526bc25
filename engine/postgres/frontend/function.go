package frontend

import (
	"fmt"
	"strconv"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// callFunction answers a FunctionCall, by which libraries read and write large objects. It runs as a SELECT.
func (c *conn) callFunction(body *wire.Reader) error {
	oid := db.TypeID(body.Int32())
	formats := wire.Reader{Rest: body.Bytes(2 * body.Uint16())}
	formatCount, count := len(formats.Rest)/2, body.Uint16()
	call := portal{statement: &statement{described: db.Description{Params: make([]db.TypeID, min(count, len(body.Rest)))}}}
	highest := max(call.readArguments(body, formats), call.readResultFormats(body, 1))
	switch {
	case !body.Done():
		return badMessage()
	case formatCount > 1 && formatCount != count:
		return violation("function call message contains %d argument formats but %d arguments", formatCount, count)
	case highest > 1:
		return unsupportedFormat(highest)
	}
	args, format := call.args, db.Format{Binary: call.format.IsBinary(0)}
	function, err := c.findFunction(oid)
	if err != nil {
		return err
	}
	if want := len(function.Description().Params); len(args) != want {
		return violation("function call message contains %d arguments but function requires %d", len(args), want)
	}
	rows, err := allRows(function.Run(args, client.Options{Format: format, Last: true}))
	if err != nil {
		return err
	}
	var result []byte
	if len(rows) > 0 {
		result = rows[0][0]
	}
	out, start := wire.Begin(c.net.Out, wire.FunctionCallResponse)
	c.net.Out = wire.End(wire.AppendCell(out, result), start)
	return nil
}

// findFunction prepares a call of one of the server's functions for large objects.
func (c *conn) findFunction(oid db.TypeID) (client.Prepared, error) {
	if known := c.functions[oid]; known != nil {
		return known, nil
	}
	lookup, err := sqltext.Scan(fmt.Sprintf(`SELECT proname, proargtypes FROM pg_catalog.pg_proc
		WHERE oid = %d AND oid < %d AND proname ~ '^lo(_[a-z0-9_]+|read|write)$'`, oid, datum.FirstUserOID), c.mode())
	if err != nil {
		return nil, err
	}
	found, err := allRows(c.session.Run(lookup, client.Options{Last: true}))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, sqlerr.Refuse("the function-call protocol serves large objects only", "Riffle cannot route a function by its OID", "call the function in a SELECT")
	}
	name, types := string(found[0][0]), string(found[0][1])
	var params []db.TypeID
	var placeholders []string
	for text := range strings.FieldsSeq(types) {
		param, _ := strconv.Atoi(text)
		params = append(params, db.TypeID(param))
		placeholders = append(placeholders, "$"+strconv.Itoa(len(params)))
	}
	function, err := c.prepareOwn("SELECT pg_catalog."+name+"("+strings.Join(placeholders, ", ")+")", params)
	if err != nil {
		return nil, err
	}
	if c.functions == nil {
		c.functions = map[db.TypeID]client.Prepared{}
	}
	c.functions[oid] = function
	return function, nil
}
