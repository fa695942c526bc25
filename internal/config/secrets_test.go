package config_test

import (
	"strings"
	"testing"

	"riffle/internal/config"
)

// A reload logs these errors.
func TestUnquotedPasswordsStayOutOfErrors(t *testing.T) {
	for _, text := range []string{
		"users: [{name: dba, password: one,hush}]",
		"users: [{name: dba, password: *hush}]",
		"shards: [{url: postgres://app:one,hush@db0/shop}]",
	} {
		if _, err := config.Parse([]byte(text)); err == nil || strings.Contains(err.Error(), "hush") || !strings.Contains(err.Error(), "in quotes") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
