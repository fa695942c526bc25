package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"riffle/internal/db"
)

// fedColumn is a column as a trigger records it.
type fedColumn struct {
	name, dataType string
	isKey          bool
}

func findColumn(columns []fedColumn, name string) (fedColumn, bool) {
	for _, column := range columns {
		if strings.EqualFold(column.name, name) {
			return column, true
		}
	}
	return fedColumn{}, false
}

func keysOf(columns []fedColumn) []fedColumn {
	return slices.DeleteFunc(slices.Clone(columns), func(column fedColumn) bool { return !column.isKey })
}

// without are the columns that have no namesake among others.
func without(columns, others []fedColumn) []fedColumn {
	return slices.DeleteFunc(slices.Clone(columns), func(column fedColumn) bool {
		_, found := findColumn(others, column.name)
		return found
	})
}

// retyped are the columns whose namesakes among later are recorded in another form.
func retyped(columns, later []fedColumn) []fedColumn {
	return slices.DeleteFunc(slices.Clone(columns), func(column fedColumn) bool {
		next, found := findColumn(later, column.name)
		return !found || jsonValue("", next.dataType) == jsonValue("", column.dataType)
	})
}

// typedAs gives columns the types that their namesakes have among others.
func typedAs(columns, others []fedColumn) []fedColumn {
	columns = slices.Clone(columns)
	for i := range columns {
		if next, found := findColumn(others, columns[i].name); found {
			columns[i].dataType = next.dataType
		}
	}
	return columns
}

// altered are the columns that DDL leaves a table with.
func altered(columns []fedColumn, ddl *db.FedChange) []fedColumn {
	var defined []fedColumn
	for _, column := range ddl.Brings {
		was, _ := findColumn(columns, column.Was)
		dataType, _, _ := strings.Cut(strings.ReplaceAll(column.Type, "(", " "), " ")
		defined = append(defined, fedColumn{name: column.Name, dataType: cmp.Or(dataType, was.dataType)})
	}
	return append(slices.DeleteFunc(without(columns, defined), func(column fedColumn) bool {
		return slices.Contains(ddl.Replaces, strings.ToLower(column.name))
	}), defined...)
}

func (c fedColumn) isHex() bool { return strings.Contains(jsonValue("", c.dataType), "HEX(") }

// mayBeLarge reports whether a column can fill a packet of the usual sizes.
func (c fedColumn) mayBeLarge() bool {
	return slices.Contains([]string{"json", "mediumtext", "longtext", "mediumblob", "longblob"}, c.dataType)
}

// laxJSON finds what MariaDB takes for JSON although it is none: an unknown escape, or a number that lacks digits.
const laxJSON = `"(?:[^"\\]++|\\["\\/bfnrtu])*+"(*SKIP)(*FAIL)|"|[-.](?!\d)|\d[eE](?![-+]?\d)`

// embeddable turns a JSON column's value into a string of its text, if an object that held it would not be valid JSON,
// or would be too deep for the server's functions.
func embeddable(value string, maria bool) string {
	text := "CONVERT(" + value + " USING utf8mb4) COLLATE utf8mb4_bin"
	if !maria {
		return fmt.Sprintf("IF(JSON_DEPTH(%s) < 100, %[1]s, CAST(JSON_QUOTE(%s) AS JSON))", value, text)
	}
	return fmt.Sprintf("IF(JSON_VALID(%s) AND JSON_VALID(CONCAT('[', %[1]s, ']')) AND CAST(%[1]s AS BINARY) NOT REGEXP X'%x', %[1]s, JSON_QUOTE(%[1]s))", text, laxJSON)
}

// jsonValue gives a value in a form that is exact, valid JSON, and the same whatever the writer's session.
func jsonValue(value, dataType string) string {
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "bit", "year":
		return value + " + 0" // which drops a zero fill
	case "float", "double":
		return value + " + 0e0"
	case "json":
		return "JSON_EXTRACT(" + value + ", '$')"
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector":
		value = "HEX(" + value + ")"
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		value = "ST_AsText(" + value + ")"
	case "timestamp":
		value = "IF(" + value + " + 0 = 0, '0000-00-00T00:00:00.000000Z', " +
			"DATE_FORMAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(" + value + ") SECOND, '%Y-%m-%dT%H:%i:%s.%fZ'))"
	}
	return "CONVERT(" + value + " USING utf8mb4) COLLATE utf8mb4_bin"
}
