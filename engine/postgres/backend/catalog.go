package backend

import (
	"riffle/engine/postgres/schema"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// catalogSettings make the catalog read alike in every session, with every name qualified.
const catalogSettings = `SET LOCAL search_path = ''; SET LOCAL client_encoding = 'UTF8'; SET LOCAL standard_conforming_strings = on;
SET LOCAL datestyle = 'ISO, YMD'; SET LOCAL intervalstyle = 'iso_8601'; SET LOCAL timezone = 'UTC'; SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = 'hex'; SET LOCAL quote_all_identifiers = off; SET LOCAL jit = off`

// LoadCatalog reads the schema.
func (c *Conn) LoadCatalog() (*catalog.Catalog, error) {
	if !c.quiet() || c.session.pending {
		if _, err := db.Exec(c, ""); err != nil {
			return nil, err
		}
	}
	resting, before := c.atRest(), c.session
	begin, end := "SAVEPOINT riffle_catalog", "ROLLBACK TO riffle_catalog; RELEASE riffle_catalog"
	if resting {
		begin, end = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "ROLLBACK"
	}
	if _, err := db.Exec(c, begin); err != nil {
		return nil, err
	}
	cat, err := c.readCatalog(resting)
	if _, endErr := db.Exec(c, end); endErr != nil {
		c.Close()
		return nil, endErr
	}
	c.session.known, c.session.residue, c.session.heir = before.known, before.residue, before.heir
	return cat, err
}

const defaultPathSQL = `SELECT reset_val, session_user FROM pg_catalog.pg_settings WHERE name = 'search_path'`

func (c *Conn) readCatalog(committed bool) (*catalog.Catalog, error) {
	path, err := db.Strings(c, catalogSettings+";"+defaultPathSQL)
	if err != nil {
		return nil, err
	}
	names, err := c.readDirectory()
	if err != nil {
		return nil, err
	}
	cat, variables, err := schema.Load(c, splitSearchPath(path[0][0], path[0][1]), &c.dialer.texts)
	if err != nil {
		return nil, err
	}
	c.dialer.names.publish(c.target, names, committed)
	c.dialer.variables.Store(&variables)
	return cat, nil
}
