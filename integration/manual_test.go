package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/config"
	"riffle/internal/localdb"
	"riffle/internal/localdb/sample"
)

var (
	fencePattern   = regexp.MustCompile("(?ms)^```(\\w*)([^\n]*)\n(.*?)^```$")
	linkPattern    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.*)$`)
	csvPattern     = regexp.MustCompile(`'(\w+\.csv)'`)
	errorPattern   = regexp.MustCompile(`(?m)\bERROR(?::  | \d+ \()(\w{5})`)
)

// readManual returns each page's text by its path.
func readManual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, path := range append(must(filepath.Glob("../docs/*.md"))(t), "../README.md", "../CHANGELOG.md") {
		pages[path] = string(must(os.ReadFile(path))(t))
	}
	return pages
}

// example is a fenced block. README.md in this folder describes the words that may follow its language.
type example struct {
	place, text string
	words       []string
}

func readExamples(t *testing.T, language string) (examples []example) {
	for path, page := range readManual(t) {
		for _, at := range fencePattern.FindAllStringSubmatchIndex(page, -1) {
			if page[at[2]:at[3]] == language {
				place := fmt.Sprintf("%s:%d", filepath.Base(path), strings.Count(page[:at[0]], "\n")+1)
				examples = append(examples, example{place, page[at[6]:at[7]], strings.Fields(page[at[4]:at[5]])})
			}
		}
	}
	if len(examples) == 0 {
		t.Fatalf("the manual has no %s block", language)
	}
	slices.SortFunc(examples, func(a, b example) int { return strings.Compare(a.place, b.place) })
	return examples
}

func TestManualLinks(t *testing.T) {
	pages := readManual(t)
	notInAnchors := regexp.MustCompile(`[^\w -]`)
	for path, page := range pages {
		if name := strings.TrimPrefix(path, "../"); name != "README.md" && !strings.Contains(pages["../README.md"], "]("+name+") |") {
			t.Errorf("the README's table lacks %s", name)
		}
		for _, link := range linkPattern.FindAllStringSubmatch(fencePattern.ReplaceAllString(page, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			isAnchor := func(heading []string) bool {
				return strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == link[2]
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link[2] != "" && !slices.ContainsFunc(headingPattern.FindAllStringSubmatch(pages[target], -1), isAnchor) {
				t.Errorf("%s: %s has no heading %s", path, target, link[2])
			}
		}
	}
}

func TestManualConfigs(t *testing.T) {
	folder := t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "reports.password"), []byte("secret\n"), 0o600))
	t.Setenv("PASSWORD", "secret")
	t.Setenv("DBA_PASSWORD", "secret")
	for _, e := range readExamples(t, "yaml") {
		if !strings.Contains(e.text, "shards:") {
			e.text += "engine: postgres\nshards: [{url: \"postgres://app:secret@db0/shop\"}]\n"
		}
		if _, err := config.ParseIn([]byte(e.text), folder); err != nil {
			t.Errorf("%s: %v", e.place, err)
		}
	}
}

func TestManualHasEveryConfigKey(t *testing.T) {
	_, table, _ := strings.Cut(readManual(t)["../docs/config.md"], "\n## Keys\n")
	table, _, _ = strings.Cut(table, "\n## ")
	var got []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(table, -1) {
		got = append(got, strings.Split(row[1], "`, `")...)
	}
	want := configKeys(reflect.TypeFor[config.Config](), "")
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("config.md lists\n%v\nand the keys are\n%v", got, want)
	}
}

func configKeys(section reflect.Type, prefix string) (keys []string) {
	for field := range section.Fields() {
		switch key := field.Tag.Get("mapstructure"); {
		case key == "-":
		case field.Type.Kind() == reflect.Struct && field.Type.PkgPath() == section.PkgPath():
			keys = append(keys, configKeys(field.Type, key+".")...)
		default:
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

func TestManualSQL(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		shop := sample.Shop{Orders: sample.MinOrders}
		address := serveShop(t, engine, shop)
		if engine == testbed.Postgres {
			if schemas := terminal(t, engine, address, "\\dn\n\\dn+\n"); strings.Count(schemas, "(1 row)") != 2 || strings.Contains(schemas, "riffle") {
				t.Errorf("want \\dn to list only public, got\n%s", schemas)
			}
		}
		folder := t.TempDir()
		check(t, os.WriteFile(filepath.Join(folder, "orders.csv"), fmt.Appendf(nil, "user_id,amount\n%d,1.50\n%d,2\n", shop.UserID(0), shop.UserID(1)), 0o600))
		for _, e := range readExamples(t, "sql") {
			if slices.Contains(e.words, engine.Pick("mysql", "postgres")) {
				continue
			}
			t.Run(e.place, func(t *testing.T) {
				script, want := e.script(t, folder)
				if engine == testbed.Postgres && want == nil {
					script = "\\set ON_ERROR_STOP on\n" + script // the errors of \copy have no SQLSTATE
				}
				output := terminal(t, engine, address, engine.Pick("\\set VERBOSITY verbose\n", "")+script)
				var got []string
				for _, match := range errorPattern.FindAllStringSubmatch(output, -1) {
					got = append(got, match[1])
				}
				if !slices.Equal(got, want) {
					t.Errorf("got the errors %v, want %v:\n%s", got, want, output)
				}
			})
		}
	})
}

// script returns the block with its values filled in and its files in a folder, and the SQLSTATEs that it must get.
func (e example) script(t *testing.T, folder string) (script string, failures []string) {
	script = csvPattern.ReplaceAllString(e.text, "'"+folder+"/$1'")
	for _, word := range e.words {
		switch name, value, _ := strings.Cut(word, "="); {
		case name == "error":
			failures = append(failures, value)
		case strings.HasPrefix(name, "$"):
			script = strings.ReplaceAll(script, name, value)
		case word != "postgres" && word != "mysql":
			t.Fatalf("unknown word %q after ```sql", word)
		}
	}
	return script, failures
}

func serveShop(t *testing.T, engine testbed.Engine, shop sample.Shop) (address string) {
	servers := must(localdb.StartMany(t.Context(), 2, localdb.Options{Engine: string(engine)}))(t)
	t.Cleanup(func() { _ = localdb.StopAll(servers) })
	urls := []string{servers[0].URL(localdb.Database), servers[1].URL(localdb.Database)}
	check(t, shop.CreateSharded(t.Context(), string(engine), urls...))
	// The test bed chooses the addresses.
	_, shards, _ := strings.Cut(sample.Config(string(engine), "", "", urls), "shards:")
	return must((&testbed.Cluster{Engine: engine}).TryRiffle(t, "engine: "+string(engine)+"\nshards:"+shards+"feed: {tables: [orders]}\n"))(t).Address
}
