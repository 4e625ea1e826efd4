package schema

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"
)

// fitter walks a type beside its reflected schema, and fits the schema to what
// the type can hold.
type fitter struct {
	definitions jsonschema.Definitions
	checked     bool // add what the model need not be told
	seen        map[*jsonschema.Schema]bool
}

func (f fitter) resolve(s *jsonschema.Schema) *jsonschema.Schema {
	if s != nil && s.Ref != "" {
		return f.definitions[strings.TrimPrefix(s.Ref, "#/$defs/")]
	}
	return s
}

func (f fitter) walk(t reflect.Type, s *jsonschema.Schema) {
	if s = f.resolve(s); s == nil || f.seen[s] {
		return
	}
	f.seen[s] = true
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		f.visit(t.Elem(), s.Items, false)
	case reflect.Map:
		f.visit(t.Elem(), s.AdditionalProperties, false)
		if values := s.PatternProperties["^[0-9]+$"]; values != nil {
			s.PatternProperties = map[string]*jsonschema.Schema{"^-?[0-9]+$": values}
			f.visit(t.Elem(), values, false)
		}
	case reflect.Struct:
		f.walkFields(t, s)
	default:
		if f.checked && s.Type == "integer" {
			bound(t, s)
		}
	}
}

func (f fitter) walkFields(t reflect.Type, s *jsonschema.Schema) {
	if s.Properties == nil {
		return
	}
	for name, field := range fieldsByName(t) {
		if isOptional(field) { // even if it hides a field that is not
			s.Required = slices.DeleteFunc(s.Required, func(other string) bool { return other == name })
		}
		property, required := s.Properties.Value(name), slices.Contains(s.Required, name)
		f.visit(field.Type, property, required)
		if f.checked && !required && field.Type.Kind() == reflect.Struct {
			if values := defaults(f.resolve(property)); len(values) > 0 {
				property.Default = values
			}
		}
	}
}

// fieldsByName returns the outermost field of each name in JSON.
func fieldsByName(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			name = field.Name
		}
		if other, taken := fields[name]; !taken || len(field.Index) < len(other.Index) {
			fields[name] = field
		}
	}
	return fields
}

func isOptional(field reflect.StructField) bool {
	options := strings.Split(field.Tag.Get("json"), ",")[1:]
	return (slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")) &&
		!slices.Contains(strings.Split(field.Tag.Get("jsonschema"), ","), "required")
}

// defaults returns those of an object's properties, unless it requires any.
func defaults(s *jsonschema.Schema) map[string]any {
	if s == nil || s.Properties == nil || len(s.Required) > 0 {
		return nil
	}
	values := map[string]any{}
	for property := s.Properties.Oldest(); property != nil; property = property.Next() {
		if property.Value.Default != nil {
			values[property.Key] = property.Value.Default
		}
	}
	return values
}

// bound adds the range of a small or unsigned integer, so that each value out of
// range is reported with the other faults. Decoding stops at the first.
func bound(t reflect.Type, s *jsonschema.Schema) {
	var lowest, highest int64
	switch t.Kind() {
	case reflect.Int8, reflect.Int16, reflect.Int32:
		lowest, highest = -1<<(t.Bits()-1), 1<<(t.Bits()-1)-1
	case reflect.Uint8, reflect.Uint16, reflect.Uint32:
		highest = 1<<t.Bits() - 1
	case reflect.Uint, reflect.Uint64:
	default:
		return
	}
	if s.Minimum == "" {
		s.Minimum = json.Number(strconv.FormatInt(lowest, 10))
	}
	if s.Maximum == "" && highest > 0 {
		s.Maximum = json.Number(strconv.FormatInt(highest, 10))
	}
}

// visit lets a pointer be null. The model is told so only if it is required:
// otherwise it can leave the field out.
func (f fitter) visit(t reflect.Type, s *jsonschema.Schema, required bool) {
	f.walk(t, s)
	if s == nil || t.Kind() != reflect.Pointer || !required && !f.checked {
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
