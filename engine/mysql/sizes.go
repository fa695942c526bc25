package mysql

// UnlessAmong implements sqlrewrite.Dialect. These servers have no function that measures a table.
func (*Engine) UnlessAmong(relation, _ string, _ []string) string { return relation }
