package schema

import (
	"encoding"
	"encoding/json"
	"errors"
	"math/big"
	"net/url"
	"reflect"
	"time"

	"github.com/invopop/jsonschema"
)

var (
	durationType = reflect.TypeFor[time.Duration]()
	numberType   = reflect.TypeFor[json.Number]()
	urlType      = reflect.TypeFor[url.URL]()
)

type described interface{ JSONSchema() *jsonschema.Schema }

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func isText(t reflect.Type) bool { return implements[encoding.TextUnmarshaler](t) }

// isCustom reports whether only a type's UnmarshalJSON knows what it takes.
func isCustom(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) && !isText(t) && !implements[described](t) && t != reflect.TypeFor[json.RawMessage]()
}

// ownSchema describes a type whose fields say nothing about its JSON. It returns
// nil for the types that the reflector gets right.
func ownSchema(t reflect.Type) *jsonschema.Schema {
	switch {
	case t.Implements(reflect.TypeFor[described]()) || t == reflect.TypeFor[time.Time]():
		return nil
	case implements[described](t):
		return reflect.New(t).Interface().(described).JSONSchema()
	case t == numberType:
		return &jsonschema.Schema{Type: "number"}
	case t == reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	case isText(t):
		return &jsonschema.Schema{Type: "string"}
	case !isCustom(t):
		return nil
	}
	kind := acceptedType(t)
	if opaque := t.Kind() == reflect.Struct && len(fieldsOf(t)) == 0; opaque || kind != "" && kind != jsonType(t) {
		return &jsonschema.Schema{Type: kind}
	}
	return nil
}

// acceptedType finds the JSON type that a custom UnmarshalJSON takes by trying
// it: on what the type's zero value encodes to, and then on a value that few
// types take, for the error to say what was wanted. It returns "" if neither tells.
func acceptedType(t reflect.Type) (kind string) {
	defer func() { _ = recover() }() // the type need not expect either value
	sample := encodedZero(t)
	if sample != nil && json.Unmarshal(sample, reflect.New(t).Interface()) == nil {
		return sampleType(sample, t)
	}
	if implements[json.Marshaler](t) {
		kind = sampleType(sample, t)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal([]byte("true"), reflect.New(t).Interface())); ok && mismatch.Type != nil {
		if isText(pointee(mismatch.Type)) {
			return "string"
		}
		return jsonType(mismatch.Type)
	}
	return kind
}

// encodedZero returns nil where that is null, which says nothing.
func encodedZero(t reflect.Type) []byte {
	zero := reflect.New(t)
	switch t.Kind() {
	case reflect.Slice:
		zero.Elem().Set(reflect.MakeSlice(t, 0, 0))
	case reflect.Map:
		zero.Elem().Set(reflect.MakeMap(t))
	}
	if sample, err := json.Marshal(zero.Interface()); err == nil && string(sample) != "null" {
		return sample
	}
	return nil
}

func sampleType(sample []byte, t reflect.Type) string {
	var value any
	if json.Unmarshal(sample, &value) != nil {
		return ""
	}
	if kind := jsonType(reflect.TypeOf(value)); kind != "number" || jsonType(t) != "integer" || implements[json.Marshaler](t) {
		return kind
	}
	return "integer"
}
