package schema

import (
	"path"
	"slices"
	"strings"

	"riffle/internal/catalog"
)

// builtInEffects gives what pg_proc does not say of a built-in function.
func builtInEffects(name string) catalog.Effects {
	switch name {
	case "now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "timeofday", "age":
		return catalog.Clock
	case "set_config":
		return catalog.SetsSettings
	case "setval":
		return catalog.FirstShard | catalog.SetsSequence
	case "setseed", "pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared":
		return catalog.FirstShard | catalog.Pins
	case "pg_relation_size", "pg_table_size", "pg_indexes_size", "pg_total_relation_size":
		return catalog.PerShard
	case "ts_stat", "ts_rewrite":
		return catalog.RunsAnySQL
	case "lo_creat", "lo_create", "lo_from_bytea", "lo_import", "lo_put", "lo_truncate", "lo_truncate64", "lo_unlink", "lowrite":
		return catalog.FirstShard | catalog.Writes
	case "pg_notify":
		return catalog.FirstShard | catalog.Writes // so that it is sent if, and only if, the transaction commits
	case "pg_cursor":
		return catalog.FirstShard | catalog.ListsCursors
	case "pg_prepared_statement":
		return catalog.ListsStatements
	case "txid_current", "txid_current_if_assigned", "txid_current_snapshot",
		"pg_current_xact_id", "pg_current_xact_id_if_assigned", "pg_current_snapshot":
		return catalog.AsksTransaction
	case "currval", "lastval":
		return catalog.FirstShard | catalog.Recalls
	case "nextval", "loread", "pg_listening_channels", "pg_export_snapshot", "pg_sequence_last_value",
		"pg_backend_pid", "pg_cancel_backend", "pg_terminate_backend", "pg_blocking_pids", "pg_my_temp_schema",
		"format_type", "regclass", "obj_description", "col_description", "shobj_description",
		"pg_describe_object", "pg_identify_object", "pg_partition_tree", "pg_partition_root", "pg_partition_ancestors":
		return catalog.FirstShard
	}
	for _, prefix := range [...]string{"lo_", "pg_advisory_", "pg_try_advisory_", "pg_get_", "pg_stat_get_", "to_reg"} {
		if strings.HasPrefix(name, prefix) {
			return catalog.FirstShard
		}
	}
	switch {
	case strings.HasSuffix(name, "_is_visible"), strings.HasPrefix(name, "has_") && strings.HasSuffix(name, "_privilege"):
		return catalog.FirstShard // they take the OIDs that clients have read there
	case strings.Contains(name, "_to_xml"):
		return catalog.RunsAnySQL
	}
	return 0
}

// connectionViews makes code that names one of these system views count as calling the function beneath it.
func connectionViews() map[string]*catalog.Function {
	return map[string]*catalog.Function{
		"pg_cursors":             {Effects: builtInEffects("pg_cursor")},
		"pg_prepared_statements": {Effects: builtInEffects("pg_prepared_statement")},
	}
}

// quietLibraries are those that come with the server, and of which only set_limit changes a setting.
var quietLibraries = strings.Fields(`_int amcheck autoinc bloom btree_gin btree_gist citext cube dict_int dict_xsyn earthdistance
	fuzzystrmatch hstore insert_username isn lo ltree moddatetime pg_buffercache pg_stat_statements pg_trgm pgcrypto pgrowlocks
	pgstattuple seg sslinfo tablefunc tcn tsm_system_rows tsm_system_time unaccent uuid-ossp`)

// compiledEffects judges a function in C. Only an extension is taken at its word that one is not volatile.
func compiledEffects(row codeRow) catalog.Effects {
	if row.Body == "set_limit" {
		return catalog.SetsSettings
	}
	for _, prefix := range [...]string{"dblink", "crosstab", "connectby", "xpath_table"} {
		if strings.HasPrefix(row.Body, prefix) {
			return catalog.RunsAnySQL
		}
	}
	if row.Internal || row.Packaged && row.Volatility != "v" || slices.Contains(quietLibraries, path.Base(row.Library)) {
		return 0
	}
	return catalog.Compiled
}
