package clients

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The manual's recipes are run by the other tests, since each is a part of an application word for word.
func TestRecipesAreThoseThatRun(t *testing.T) {
	var sources strings.Builder
	for _, pattern := range []string{"*.go", "testdata/*/*.*", "testdata/django/shop/*.py"} {
		for _, path := range must(filepath.Glob(pattern))(t) {
			sources.Write(must(os.ReadFile(path))(t))
		}
	}
	code := unindented(sources.String())
	recipes := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../../docs/orms.md"))(t), -1)
	if len(recipes) < 8 {
		t.Errorf("the manual has only %d recipes", len(recipes))
	}
	for _, recipe := range recipes {
		if !strings.Contains(code, unindented(string(recipe[1]))) {
			t.Errorf("no application has this recipe:\n%s", recipe[1])
		}
	}
}

func unindented(code string) string {
	return regexp.MustCompile(`(?m)^[ \t]+`).ReplaceAllString(code, "")
}
