package config

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A keyPath leads from the top of the file to a value.
type keyPath []string

func (p keyPath) to(keys ...string) keyPath { return slices.Concat(p, keys) }

func (p keyPath) id() string { return strings.Join(p, "\x00") }

// A decoder fills Go values from YAML nodes. It goes on after a fault, so that
// all of them are reported at once, and remembers the line of every key.
type decoder struct {
	source   [][]rune
	lines    map[string]int  // by keyPath.id
	broken   map[string]bool // values that have a fault already, or a misspelt key
	keys     map[reflect.Type]map[string]reflect.StructField
	loops    *yaml.Node // kept until the top-level values are known
	faults   []Fault
	reported map[string]bool // problems, by key and message
}

func newDecoder(text []byte) *decoder {
	d := &decoder{
		lines:    map[string]int{},
		broken:   map[string]bool{},
		reported: map[string]bool{},
		keys:     map[reflect.Type]map[string]reflect.StructField{},
	}
	for _, line := range splitLines(text) {
		d.source = append(d.source, []rune(line))
	}
	return d
}

func (d *decoder) fail(line int, at keyPath, format string, args ...any) {
	d.broken[at.id()] = true
	d.faults = append(d.faults, Fault{Line: line, Key: strings.Join(at, "."), Message: fmt.Sprintf(format, args...)})
}

// has reports whether the file sets a key.
func (d *decoder) has(at keyPath) bool { return d.lines[at.id()] > 0 }

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries lists a mapping's own keys, then those merged in with << that it does
// not set itself. Two keys are the same if identity says so.
func (d *decoder) entries(node *yaml.Node, at keyPath, identity func(string) string) []entry {
	if node = followAlias(node); node.Kind != yaml.MappingNode {
		if !isNull(node) {
			d.fail(node.Line, at, "expected `key: value` pairs, found %s", describe(node))
		}
		return nil
	}
	var list []entry
	var merged []*yaml.Node
	seen := map[string]entry{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := followAlias(pair[0]), followAlias(pair[1])
		first, repeated := seen[identity(key.Value)]
		switch {
		case key.Kind != yaml.ScalarNode:
			d.fail(key.Line, at, "a key must be a name, not %s", describe(key))
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated:
			d.fail(key.Line, at, "duplicate key %s: line %d already sets %s; keep one", quote(key.Value), first.line, quote(first.key))
		default:
			list = append(list, entry{key.Value, key.Line, value})
			seen[identity(key.Value)] = list[len(list)-1]
		}
	}
	for _, other := range merged {
		for _, e := range d.entries(other, at, identity) {
			if _, overridden := seen[identity(e.key)]; !overridden {
				list, seen[identity(e.key)] = append(list, e), e
			}
		}
	}
	return list
}

func exactly(key string) string { return key }

// decode overlays out with the node's value. It never writes through a slice or
// a pointer that out already holds, since loops share those with the defaults.
func (d *decoder) decode(node *yaml.Node, at keyPath, out reflect.Value) {
	node = followAlias(node)
	switch target := out.Addr().Interface().(type) {
	case *json.RawMessage:
		if *target = nil; !isNull(node) {
			*target = d.appendJSON(nil, node, at)
		}
		return
	case *map[string]Loop:
		d.loops = node
		return
	case **float64: // a metric's target, which may end in % as its flag may
		number := *node
		number.Value = strings.TrimSuffix(node.Value, "%")
		node = &number
	case *Notify:
		if *target = (Notify{}); node.Kind == yaml.ScalarNode && !isNull(node) {
			*target = notifyFrom(node.Value)
			return
		}
	}
	switch out.Kind() {
	case reflect.Struct:
		d.decodeStruct(node, at, out)
	case reflect.Map:
		d.decodeMap(node, at, out)
	case reflect.Slice:
		d.decodeList(node, at, out)
	case reflect.Pointer:
		if out.SetZero(); !isNull(node) || out.Type().Elem().Kind() == reflect.Struct {
			out.Set(reflect.New(out.Type().Elem()))
			d.decode(node, at, out.Elem())
		}
	default:
		if problem := d.setScalar(node, out); problem != "" {
			d.fail(node.Line, at, "%s", problem)
		}
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, at keyPath, out reflect.Value) {
	if d.keys[out.Type()] == nil {
		d.keys[out.Type()] = keysOf(out.Type())
	}
	keys := d.keys[out.Type()]
	identity := func(written string) string {
		if name, ok := keyNamed(written, keys); ok {
			return name
		}
		return written
	}
	for _, e := range d.entries(node, at, identity) {
		switch name, known := keyNamed(e.key, keys); {
		case known:
			d.lines[at.to(name).id()] = e.line
			d.decode(e.value, at.to(name), out.FieldByIndex(keys[name].Index))
		case len(at) == 0 && strings.HasPrefix(e.key, "x-"): // a place for anchors
		case len(d.faults) > 2*maxFaultsShown: // a suggestion is slow, and would hardly be seen
			d.fail(e.line, at, "unknown key %s", quote(e.key))
		default:
			d.fail(e.line, at, "%s", unknownKey(e.key, out.Type(), keys))
		}
	}
}

func (d *decoder) decodeMap(node *yaml.Node, at keyPath, out reflect.Value) {
	out.SetZero()
	for _, e := range d.entries(node, at, exactly) {
		if out.IsNil() {
			out.Set(reflect.MakeMap(out.Type()))
		}
		d.lines[at.to(e.key).id()] = e.line
		value := reflect.New(out.Type().Elem()).Elem()
		d.decode(e.value, at.to(e.key), value)
		out.SetMapIndex(reflect.ValueOf(e.key), value)
	}
}

// decodeList also takes a single value as a list of one.
func (d *decoder) decodeList(node *yaml.Node, at keyPath, out reflect.Value) {
	out.SetZero()
	items := node.Content
	if isNull(node) {
		return
	} else if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	for i, item := range items {
		d.lines[at.to(strconv.Itoa(i)).id()] = item.Line
		value := reflect.New(out.Type().Elem()).Elem()
		d.decode(item, at, value)
		out.Set(reflect.Append(out, value))
	}
}

// setScalar reads the text as written, so that `checks: [true]` is a command
// and 010 is ten. It returns what is wrong with it, if anything.
func (d *decoder) setScalar(node *yaml.Node, out reflect.Value) (problem string) {
	switch {
	case node.Kind != yaml.ScalarNode && out.Kind() == reflect.String:
		return "expected text, found " + describe(node) + "; put quotes around text that holds `: ` or starts with [ or {"
	case node.Kind != yaml.ScalarNode:
		return "expected a single value, found " + describe(node)
	case d.startsWithBang(node):
		return "YAML takes a leading ! for a tag and drops it; put quotes around the value"
	case isNull(node) && out.Kind() == reflect.String:
		out.SetString("")
		return ""
	case isNull(node):
		return "has no value; give it one or remove the key"
	}
	return parseScalar(node.Value, out)
}

func parseScalar(text string, out reflect.Value) (problem string) {
	if duration, ok := out.Addr().Interface().(*Duration); ok {
		if duration.Set(text) != nil {
			return quote(text) + " is not a duration; write it like 30s, 5m, 1h30m or 7d"
		}
		return ""
	}
	switch word := strings.ToLower(strings.TrimSpace(text)); out.Kind() {
	case reflect.String:
		out.SetString(text)
	case reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, word)
		if !yes && !slices.Contains([]string{"false", "no", "off"}, word) {
			return quote(text) + " is neither true nor false"
		}
		out.SetBool(yes)
	default:
		number, err := strconv.ParseFloat(strings.ReplaceAll(word, "_", ""), 64)
		switch {
		case out.CanInt() && (err != nil || number != math.Trunc(number) || math.Abs(number) > 1e15):
			return quote(text) + " is not a whole number; write it like 5 or 200000"
		case out.CanInt():
			out.SetInt(int64(number))
		case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
			return quote(text) + " is not a number; write it like 5 or 87.5, with no unit"
		default:
			out.SetFloat(number)
		}
	}
	return ""
}

// startsWithBang spots `! grep TODO`, which YAML would turn into its opposite.
func (d *decoder) startsWithBang(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return !strings.HasPrefix(node.Tag, "!!")
	}
	if node.Line < 1 || node.Line > len(d.source) {
		return false
	}
	line, column := d.source[node.Line-1], node.Column-1
	if node.Anchor != "" {
		column += len("& ") + len(node.Anchor)
	}
	return column >= 0 && column < len(line) && line[column] == '!'
}

// appendJSON converts a node, keeping the order of its keys.
func (d *decoder) appendJSON(out []byte, node *yaml.Node, at keyPath) []byte {
	switch node = followAlias(node); node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i, e := range d.entries(node, at, exactly) {
			if i > 0 {
				out = append(out, ',')
			}
			key, _ := json.Marshal(e.key)
			out = d.appendJSON(append(append(out, key...), ':'), e.value, at)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = d.appendJSON(out, item, at)
		}
		return append(out, ']')
	}
	var value any = node.Value
	if slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, node.ShortTag()) && node.Decode(&value) != nil {
		value = node.Value
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		d.fail(node.Line, at, "%s is not a JSON value; put quotes around it", quote(node.Value))
		return append(out, "null"...)
	}
	return append(out, encoded...)
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "`key: value` pairs"
	case yaml.SequenceNode:
		return "a list"
	}
	return quote(node.Value)
}
