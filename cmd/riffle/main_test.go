package main

import (
	"strings"
	"testing"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("the help of %s has no example", cmd.CommandPath())
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"version":                   "riffle version ",
		"--version":                 "riffle version ",
		"__complete che":            "check",
		"__complete dev --engine m": "mysql",
	} {
		var out strings.Builder
		root := newRootCommand()
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs(strings.Fields(args))
		if err := root.Execute(); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("riffle %s gave %v and %.80q, want %q", args, err, out.String(), want)
		}
	}
}
