package fixpointtest

import (
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits on the strict schemas of one request.
const (
	maxStrictTools = 20
	maxOptional    = 24
	maxUnions      = 16

	// maxRepeat is a guess: the API refuses "large" counts in patterns without saying how large.
	maxRepeat = 100
)

var (
	strictFormats   = []string{"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}
	refusedKeywords = []string{
		"oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
		"maxItems", "uniqueItems", "contains", "minContains", "maxContains",
	}
)

// checkStrict checks the schemas of strict tools and of the output format.
func checkStrict(r *request) *apiError {
	var counts strictCounts
	for _, tool := range r.parts()[:len(r.Tools)] {
		if tool.get("strict").Bool() {
			counts.tools++
			if problem := counts.checkRoot(tool.get("input_schema")); problem != "" {
				return invalid("%s: %s", tool.path, problem)
			}
		}
	}
	if problem := counts.checkRoot(r.outputSchema()); problem != "" {
		return invalid("output_config.format.schema: %s", problem)
	}
	switch {
	case counts.tools > maxStrictTools:
		return invalid("tools: Too many strict tools (%d). The maximum is %d.", counts.tools, maxStrictTools)
	case counts.optional > maxOptional:
		return invalid("Schemas contain too many optional parameters (%d). The maximum is %d.", counts.optional, maxOptional)
	case counts.unions > maxUnions:
		return invalid("Schemas contain too many parameters with union types (%d). The maximum is %d.", counts.unions, maxUnions)
	}
	return nil
}

type strictCounts struct{ tools, optional, unions int }

// checkRoot counts a schema's parameters, and returns what is wrong with it or "".
func (c *strictCounts) checkRoot(root gjson.Result) string {
	if isRecursive(root) {
		return "Circular $ref detected: recursive schemas are not supported"
	}
	for _, schema := range subschemas(root, true) {
		if problem := strictProblem(schema.Map()); problem != "" {
			return problem
		}
		required := schema.Get("required").Array()
		for name, property := range schema.Get("properties").Map() {
			if !slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name }) {
				c.optional++
			}
			if property.Get("anyOf").Exists() || property.Get("type").IsArray() {
				c.unions++
			}
		}
	}
	return ""
}

func strictProblem(schema map[string]gjson.Result) string {
	for _, keyword := range refusedKeywords {
		if schema[keyword].Exists() {
			return fmt.Sprintf("property '%s' is not supported", keyword)
		}
	}
	isObject := schema["properties"].Exists() || strings.Contains(schema["type"].Raw, `"object"`)
	isCompound := func(value gjson.Result) bool { return value.Type == gjson.JSON }
	switch format, ref := schema["format"], schema["$ref"]; {
	case schema["anyOf"].Exists() && (schema["type"].Exists() || schema["properties"].Exists()):
		return "'anyOf' is not supported beside 'type' or 'properties'"
	case isObject && schema["additionalProperties"].Raw != "false":
		return "For 'object' type, 'additionalProperties' must be explicitly set to false"
	case schema["minItems"].Int() > 1:
		return "'minItems' values other than 0 or 1 are not supported"
	case format.Exists() && !slices.Contains(strictFormats, format.Str):
		return fmt.Sprintf("format '%s' is not supported", format.Str)
	case ref.Exists() && !strings.HasPrefix(ref.Str, "#"):
		return "external '$ref' is not supported"
	case isCompound(schema["const"]) || slices.ContainsFunc(schema["enum"].Array(), isCompound):
		return "'enum' and 'const' support only scalar values"
	case !isSimplePattern(schema["pattern"].Str):
		return "'pattern' is too complex: back-references, look-around, \\b and large counts are not supported"
	case !canMerge(schema["allOf"].Array()):
		return "the parts of 'allOf' cannot be merged"
	}
	return ""
}

func isSimplePattern(pattern string) bool {
	// Go's syntax has no back-references or look-around, and spells \uXXXX otherwise.
	re, err := syntax.Parse(strings.ReplaceAll(pattern, `\u`, `\x`), syntax.Perl)
	return err == nil && !isComplex(re)
}

func isComplex(re *syntax.Regexp) bool {
	return re.Op == syntax.OpWordBoundary || re.Op == syntax.OpNoWordBoundary ||
		max(re.Min, re.Max) > maxRepeat || slices.ContainsFunc(re.Sub, isComplex)
}

func canMerge(parts []gjson.Result) bool {
	types := map[string]bool{}
	for _, schema := range parts {
		if len(parts) > 1 && (schema.Get("$ref").Exists() || schema.Get("anyOf").Exists() || schema.Get("allOf").Exists()) {
			return false
		}
		if kind := schema.Get("type"); kind.Exists() {
			types[canonical(kind)] = true
		}
	}
	return len(types) <= 1
}

// subschemas returns a schema and all those inside it, with or without its definitions.
func subschemas(schema gjson.Result, definitions bool) []gjson.Result {
	if !schema.IsObject() {
		return nil
	}
	all := []gjson.Result{schema}
	for keyword, value := range schema.ForEach {
		var children []gjson.Result
		switch {
		case keyword.Str == "properties", definitions && oneOf(keyword.Str, "$defs", "definitions"):
			children = slices.Collect(maps.Values(value.Map()))
		case oneOf(keyword.Str, "items", "prefixItems", "additionalProperties", "anyOf", "allOf", "oneOf"):
			children = value.Array()
		}
		for _, child := range children {
			all = append(all, subschemas(child, definitions)...)
		}
	}
	return all
}

// isRecursive reports whether local references lead from a schema back to itself.
func isRecursive(root gjson.Result) bool {
	following := map[string]bool{} // false once a reference is known to end
	var loops func(ref string) bool
	loops = func(ref string) bool {
		if open, seen := following[ref]; seen {
			return open
		}
		following[ref] = true
		for _, schema := range subschemas(resolve(root, ref), false) {
			if next := schema.Get("$ref").Str; strings.HasPrefix(next, "#") && loops(next) {
				return true
			}
		}
		following[ref] = false
		return false
	}
	return loops("#")
}

func resolve(schema gjson.Result, ref string) gjson.Result {
	for _, key := range strings.Split(ref, "/")[1:] {
		schema = schema.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(key)))
	}
	return schema
}
