package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/fixpoint/fixpoint/internal/rawjson"
)

// ForInput infers the schema of a tool's input from a struct or a map.
func ForInput(t reflect.Type) (*Schema, error) {
	s, err := ForValue(t)
	if err != nil {
		return nil, err
	}
	return s, s.repair()
}

// ForValue infers the schema of any type that JSON can hold.
func ForValue(t reflect.Type) (_ *Schema, err error) {
	defer func() {
		// The reflector panics on channels, functions and the like.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("no schema can be inferred for %s: %v", t, problem)
		}
	}()
	checked, err := infer(t, true)
	if err != nil {
		return nil, err
	}
	sent, err := infer(t, false)
	if err != nil {
		return nil, err
	}
	return newSchema(checked, sent)
}

// infer lets a required pointer be null. An optional one may be null too, which
// the model is not told unless optionalNulls is set: it can leave the field out.
func infer(t reflect.Type, optionalNulls bool) ([]byte, error) {
	reflector := jsonschema.Reflector{
		Anonymous:      true,
		DoNotReference: !isRecursive(t, nil),
		Mapper:         selfDecoding,
		Namer:          uniqueNames(),
	}
	root := reflector.ReflectFromType(t)
	root.Version = ""
	n := nullifier{root.Definitions, optionalNulls, map[*jsonschema.Schema]bool{}}
	n.walk(t, root)
	encoded, err := json.Marshal(root)
	if err != nil {
		return nil, fmt.Errorf("the schema of %s cannot be encoded; check its jsonschema tags: %w", t, err)
	}
	if !rawjson.IsObject(encoded) {
		encoded = []byte("{}")
	}
	return encoded, nil
}

func isRecursive(t reflect.Type, within []reflect.Type) bool {
	if slices.Contains(within, t) {
		return true
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return isRecursive(t.Elem(), within)
	case reflect.Struct:
		for field := range t.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" && isRecursive(field.Type, within) {
				return true
			}
		}
	}
	return false
}

// selfDecoding describes types whose fields say nothing about their JSON.
func selfDecoding(t reflect.Type) *jsonschema.Schema {
	pointer := reflect.PointerTo(t)
	_, described := pointer.MethodByName("JSONSchema")
	switch {
	case described || t == reflect.TypeFor[time.Time]():
		return nil
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case t.PkgPath() == "math/big" && t.Name() == "Int":
		return &jsonschema.Schema{Type: "integer"}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	}
	return nil
}

// uniqueNames keeps apart types of one name, and gives generic ones a name that fits a $ref.
func uniqueNames() func(reflect.Type) string {
	names := map[reflect.Type]string{}
	uses := map[string]int{}
	return func(t reflect.Type) string {
		name, known := names[t]
		if !known && t.Name() != "" {
			name = legalName(t.Name())
			if uses[name]++; uses[name] > 1 {
				name += "." + strconv.Itoa(uses[name])
			}
			names[t] = name
		}
		return name
	}
}

// nullifier walks a type beside its schema, and lets pointers be null.
type nullifier struct {
	definitions jsonschema.Definitions
	optional    bool
	seen        map[*jsonschema.Schema]bool
}

func (n nullifier) walk(t reflect.Type, s *jsonschema.Schema) {
	if s != nil && s.Ref != "" {
		s = n.definitions[strings.TrimPrefix(s.Ref, "#/$defs/")]
	}
	if s == nil || n.seen[s] {
		return
	}
	n.seen[s] = true
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		n.visit(t.Elem(), s.Items, false)
	case reflect.Map:
		n.visit(t.Elem(), s.AdditionalProperties, false)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				name = field.Name
			}
			if s.Properties != nil {
				n.visit(field.Type, s.Properties.Value(name), slices.Contains(s.Required, name))
			}
		}
	}
}

func (n nullifier) visit(t reflect.Type, s *jsonschema.Schema, required bool) {
	n.walk(t, s)
	if s == nil || t.Kind() != reflect.Pointer || !required && !n.optional {
		return
	}
	switch {
	case s.Ref != "":
		s.AnyOf, s.Ref = []*jsonschema.Schema{{Ref: s.Ref}, {Type: "null"}}, ""
	case s.Type != "":
		if s.Extras == nil {
			s.Extras = map[string]any{}
		}
		s.Extras["type"], s.Type = []string{s.Type, "null"}, ""
		if len(s.Enum) > 0 {
			s.Enum = append(s.Enum, nil)
		}
	}
}
