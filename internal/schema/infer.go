package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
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

// infer returns the schema that is sent, or the fuller one that is checked.
func infer(t reflect.Type, checked bool) ([]byte, error) {
	root := reflectType(t)
	fitter{root.Definitions, checked, map[*jsonschema.Schema]bool{}}.walk(t, root)
	encoded, err := json.Marshal(root)
	if err != nil {
		return nil, fmt.Errorf("the schema of %s cannot be encoded; check its jsonschema tags: %w", t, err)
	}
	if !rawjson.IsObject(encoded) {
		encoded = []byte("{}")
	}
	return encoded, nil
}

func reflectType(t reflect.Type) *jsonschema.Schema {
	recursive := isRecursive(t, nil)
	reflector := jsonschema.Reflector{
		Anonymous:        true,
		DoNotReference:   !recursive,
		Namer:            uniqueNames(),
		AdditionalFields: ownFields,
		Mapper: func(part reflect.Type) *jsonschema.Schema {
			// A field that becomes a reference loses the constraints in its tag.
			if recursive && part.Kind() != reflect.Struct && part.Name() != "" && !isRecursive(part, nil) {
				return reflectType(part)
			}
			return selfDecoding(part)
		},
	}
	root := reflector.ReflectFromType(t)
	root.Version = ""
	return root
}

// ownFields returns the fields that come before an embedded struct. The reflector
// lets the later of two fields of one name win, and encoding/json the outer.
func ownFields(t reflect.Type) []reflect.StructField {
	var own, beforeEmbedded []reflect.StructField
	for field := range t.Fields() {
		if field.Anonymous {
			beforeEmbedded = own
		} else {
			own = append(own, field)
		}
	}
	return beforeEmbedded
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
