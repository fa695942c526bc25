// Package ast is the engine-neutral model of a statement.
package ast
