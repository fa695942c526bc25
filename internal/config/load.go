package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// Load reads a config file. Relative paths in it start from the file's folder.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	c, err := ParseIn(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse reads the text of a config file.
func Parse(text []byte) (*Config, error) { return ParseIn(text, "") }

// ParseIn reads the text of a config file that lies in this folder.
func ParseIn(text []byte, folder string) (*Config, error) {
	tree, err := readYAML(text, folder)
	if err != nil {
		return nil, err
	}
	v, c := viper.New(), Default()
	if err := v.MergeConfigMap(tree); err != nil {
		return nil, err
	}
	// It is exact for the sake of aliases, whose keys prepare has checked only where they were written.
	if err := v.UnmarshalExact(c, viper.DecodeHook(convert)); err != nil {
		if cause, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
			return nil, cause
		}
		return nil, err
	}
	for _, path := range []*string{&c.TLS.Cert, &c.TLS.Key} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(folder, *path)
		}
	}
	if err := c.Resolve(); err != nil {
		return nil, err
	}
	return c, nil
}

// readYAML returns the file's one document with every value as the text that was written:
// a password of 007 or 1e3 is no number.
func readYAML(text []byte, folder string) (tree map[string]any, err error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&document); {
	case err == io.EOF:
		return nil, errors.New("the config is empty; it needs `engine` and `shards`")
	case err != nil && strings.Contains(err.Error(), "unknown anchor"):
		// The parser's message quotes the value, which may be a password.
		return nil, errors.New("a value starts with * but names no YAML anchor; put it in quotes")
	case err != nil:
		return nil, fmt.Errorf("%w (indent with spaces, and put URLs and ${VARIABLES} in quotes)", err)
	}
	if !isEmptyToTheEnd(decoder) {
		return nil, errors.New("there is more after the first YAML document; remove the --- between them")
	}
	if err := prepare(document.Content[0], reflect.TypeFor[Config](), "the config", folder); err != nil {
		return nil, err
	}
	return tree, document.Decode(&tree)
}

func isEmptyToTheEnd(decoder *yaml.Decoder) bool {
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil || document.Content[0].ShortTag() != "!!null" {
			return err == io.EOF
		}
	}
}

// plainTags are the YAML tags that leave a value's text as it is.
var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!timestamp"}

// prepare checks a node's keys against the type that it will fill, and expands its variables.
// Both are done here, where line numbers are known and a variable's value cannot be taken for YAML.
func prepare(node *yaml.Node, into reflect.Type, where, folder string) (err error) {
	isSection := into.Kind() == reflect.Struct && into != reflect.TypeFor[time.Time]()
	switch {
	case node.Kind == yaml.AliasNode || node.ShortTag() == "!!null":
		return nil
	case node.Kind == yaml.MappingNode && isSection:
		return prepareSection(node, into, where, folder)
	case isSection:
		return fmt.Errorf("line %d: %s must be a map with the keys %s", node.Line, where, strings.Join(keysOf(into), ", "))
	case node.Kind == yaml.SequenceNode && into.Kind() == reflect.Slice:
		for _, item := range node.Content {
			if err := prepare(item, into.Elem(), "an entry of "+where, folder); err != nil {
				return err
			}
		}
		return nil
	case into.Kind() == reflect.Slice && (node.Kind != yaml.ScalarNode || into.Elem().Kind() != reflect.String):
		return fmt.Errorf("line %d: %s must be a list, with a - before each entry", node.Line, where)
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: %s must be a single value", node.Line, where)
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, node.ShortTag()):
		return fmt.Errorf("line %d: %s starts with !, which makes a YAML tag; put it in quotes, or write ${NAME} or ${file:PATH}", node.Line, where)
	}
	node.Tag = "!!str"
	if node.Value, err = expand(node.Value, folder, where == "`url`" || strings.HasSuffix(where, "`replicas`")); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

func prepareSection(node *yaml.Node, into reflect.Type, where, folder string) error {
	keys := keysOf(into)
	previous := ""
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" {
			merged := into
			if value.Kind == yaml.SequenceNode {
				merged = reflect.SliceOf(into)
			}
			if err := prepare(value, merged, where, folder); err != nil {
				return err
			}
			continue
		}
		key.Value = strings.ToLower(key.Value)
		field := slices.Index(keys, key.Value)
		if field < 0 && node.Style == yaml.FlowStyle && (previous == "password" || previous == "url") && value.ShortTag() == "!!null" {
			// The key is the rest of a secret, so it must stay out of the log.
			return fmt.Errorf("line %d: a comma ends `%s` early; put the value in quotes", key.Line, previous)
		}
		previous = key.Value
		if field < 0 {
			return fmt.Errorf("line %d: unknown key %q in %s; the keys are %s", key.Line, key.Value, where, strings.Join(keys, ", "))
		}
		if err := prepare(value, into.Field(field).Type, "`"+key.Value+"`", folder); err != nil {
			return err
		}
	}
	return nil
}

// keysOf lists the keys of a section, in the order of its fields.
func keysOf(section reflect.Type) (keys []string) {
	for field := range section.Fields() {
		if key := field.Tag.Get("mapstructure"); key != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}

// convert reads the values whose text has a form of its own.
func convert(_, into reflect.Type, value any) (any, error) {
	text, isText := value.(string)
	if !isText {
		return value, nil
	}
	switch into {
	case reflect.TypeFor[time.Duration]():
		if d, err := time.ParseDuration(strings.ToLower(text)); err == nil {
			return d, nil
		}
		return nil, fmt.Errorf("is %q; write a duration with its unit, such as 500ms, 30s, 15m or 168h", text)
	case reflect.TypeFor[Bytes]():
		if n, err := humanize.ParseBytes(text); err == nil && n < 1<<60 && !strings.Contains(text, ",") {
			return Bytes(n), nil
		}
		return nil, fmt.Errorf("is %q; write a size such as 256MiB", text)
	case reflect.TypeFor[time.Time]():
		return ParseTime(text)
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		if n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64); err == nil {
			return n, nil
		}
		return nil, fmt.Errorf("is %q; write a whole number", text)
	case reflect.TypeFor[bool]():
		var b *bool // it stays nil for a blank, a comment or a null
		if err := yaml.Unmarshal([]byte(text), &b); err != nil || b == nil {
			return nil, fmt.Errorf("is %q; write true or false", text)
		}
		return *b, nil
	}
	return value, nil
}

// ParseTime reads a date, an RFC 3339 time, or milliseconds since 1970.
func ParseTime(text string) (time.Time, error) {
	// A smaller number is more likely seconds, or a date without its hyphens.
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && (millis == 0 || millis >= 1e11) {
		return time.UnixMilli(millis).UTC(), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339Nano} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("is %q; write 2020-01-01, 2020-01-01T00:00:00Z, or milliseconds since 1970", text)
}
