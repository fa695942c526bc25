package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPasswordFromFile(t *testing.T) {
	const password = "p@ss/w:rd #%"
	folder := t.TempDir()
	text := strings.ReplaceAll(twoShards, "hunter2", "${file:app@db}") + `users: [{name: a, password: "${file:app@db}"}]`
	for name, content := range map[string]string{"riffle.yaml": text, "app@db": "\ufeff" + password + "\r\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Load(filepath.Join(folder, "riffle.yaml"))
	if err != nil || c.Admin.Password != password || c.Users[0].Password != password {
		t.Fatalf("got %+v, %v", c, err)
	}
	if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "line 3: cannot read ${file:app@db}") {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestEscapedTextIsKept(t *testing.T) {
	for _, text := range []string{"plain", "${HOME}", "$${HOME}", "a$b${file:x}${"} {
		if got, err := expand(Escape(text), "", false); got != text || err != nil {
			t.Errorf("%q came back as %q, %v", text, got, err)
		}
	}
}
