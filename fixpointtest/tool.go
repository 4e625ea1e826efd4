package fixpointtest

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

const (
	maxToolName    = 128
	maxPropertyKey = 64
)

func toolType(tool gjson.Result) string { return cmp.Or(tool.Get("type").Str, "custom") }

func (s *Server) checkTools(r *request) *apiError {
	names, loaded := map[string]bool{}, false
	for _, tool := range r.parts()[:len(r.Tools)] {
		if tool.Name != "" && names[tool.Name] {
			return invalid("tools: Tool names must be unique.")
		}
		names[tool.Name], loaded = true, loaded || !tool.isDeferred()
		if toolType(gjson.Parse(tool.JSON)) != "custom" {
			continue
		}
		if err := r.checkProgrammaticTool(tool); err != nil {
			return err
		}
		if _, checked := s.validTools.Load(tool.JSON); !checked {
			if err := r.checkTool(tool); err != nil {
				return err
			}
			s.validTools.Store(strings.Clone(tool.JSON), true)
		}
	}
	if len(r.Tools) > 0 && !loaded {
		return invalid("tools: All tools have defer_loading set. At least one tool must be non-deferred.")
	}
	return nil
}

func (r *request) checkTool(tool part) *apiError {
	if err := r.checkObject(tool.path+".", "tool.", gjson.Parse(tool.JSON), toolFields); err != nil {
		return err
	}
	if !isName(tool.Name, "_-") || len(tool.Name) > maxToolName {
		return invalid("%s.name: String should match pattern '^[a-zA-Z0-9_-]{1,%d}$'", tool.path, maxToolName)
	}
	schema := tool.get("input_schema")
	if schema.Get("type").Str != "object" {
		return invalid("%s.input_schema.type: Input should be 'object'", tool.path)
	}
	if schema.Get("oneOf").Exists() || schema.Get("allOf").Exists() || schema.Get("anyOf").Exists() {
		return invalid("%s.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", tool.path)
	}
	for key := range schema.Get("properties").Map() {
		if !isName(key, "_.-") || len(key) > maxPropertyKey {
			return invalid("%s.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,%d}$'", tool.path, maxPropertyKey)
		}
	}
	return checkSchema(tool.path, schema, tool.get("input_examples").Array())
}

// checkSchema checks a schema against draft 2020-12, whatever draft it names,
// and the examples against the schema.
func checkSchema(path string, schema gjson.Result, examples []gjson.Result) *apiError {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(anyDialect)
	const location = "tool:///input_schema"
	_ = compiler.AddResource(location, decodeForSchema(without(schema.Raw, "$schema"))) // fails only for a repeated location
	compiled, err := compiler.Compile(location)
	if _, malformed := errors.AsType[*jsonschema.SchemaValidationError](err); malformed {
		return invalid("%s.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12.", path)
	}
	for i, example := range examples {
		if err == nil && compiled.Validate(decodeForSchema(example.Raw)) != nil {
			return invalid("%s.input_examples.%d: The example does not match the input schema", path, i)
		}
	}
	return nil
}

func decodeForSchema(text string) any {
	value, _ := jsonschema.UnmarshalJSON(strings.NewReader(text)) // the body is valid JSON
	return value
}

// anyDialect lets a pattern that Go cannot compile, such as a look-ahead, match everything.
func anyDialect(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	return regexp.Compile("")
}

func (r *request) checkProgrammaticTool(tool part) *apiError {
	fromCode := func(caller gjson.Result) bool { return strings.HasPrefix(caller.Str, "code_execution") }
	if !slices.ContainsFunc(tool.get("allowed_callers").Array(), fromCode) {
		return nil
	}
	choice := r.top["tool_choice"]
	if tool.get("strict").Bool() || choice.Get("disable_parallel_tool_use").Bool() || choice.Get("name").Str == tool.Name {
		return invalid("%s: a tool called from code execution cannot be strict or forced, or used with disable_parallel_tool_use", tool.path)
	}
	if isRecursive(tool.get("input_schema")) {
		return invalid("%s.input_schema: Circular $ref detected", tool.path)
	}
	return nil
}
