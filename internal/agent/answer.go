package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// An answerSchema is what a structured reply must match.
type answerSchema struct {
	compiled *jsonschema.Schema
	document any
}

// compileSchema returns nil if there is no schema.
func compileSchema(schema json.RawMessage) (*answerSchema, error) {
	if len(schema) == 0 {
		return nil, nil
	}
	const location = "urn:answer"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(nil) // a $ref must not read files
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err == nil {
		err = compiler.AddResource(location, document)
	}
	answer := &answerSchema{document: document}
	if err == nil {
		answer.compiled, err = compiler.Compile(location)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer's schema is not valid: %w", err)
	}
	return answer, nil
}

// isObject reports whether the agents' own schema options can take the schema.
func (a *answerSchema) isObject() bool {
	object, _ := a.document.(map[string]any)
	return object["type"] == "object"
}

// isClosed reports whether every object in a schema requires all of its
// properties and allows no others, as OpenAI's structured output demands.
func isClosed(schema any) bool {
	var children []any
	switch node := schema.(type) {
	case []any:
		children = node
	case map[string]any:
		properties, _ := node["properties"].(map[string]any)
		required, _ := node["required"].([]any)
		if node["type"] == "object" && (node["additionalProperties"] != false || len(required) < len(properties)) {
			return false
		}
		for _, child := range node {
			children = append(children, child)
		}
	}
	return !slices.ContainsFunc(children, func(child any) bool { return !isClosed(child) })
}

// askInWords is the prompt for a schema that no option can carry.
func askInWords(prompt string, schema json.RawMessage) string {
	return fmt.Sprintf("%s\n\nYour last message must be only a JSON value that matches this JSON Schema:\n%s\n", prompt, schema)
}

// check returns the JSON in an agent's text, which may be in a closing code
// fence, if it matches the schema.
func (a *answerSchema) check(name, text string) (string, error) {
	answer := strings.TrimSpace(text)
	if body, fenced := strings.CutSuffix(answer, "\n```"); fenced {
		if start := strings.LastIndex("\n"+body, "\n```"); start >= 0 {
			_, answer, _ = strings.Cut(body[start:], "\n")
		}
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(answer))
	if err != nil {
		return text, fmt.Errorf("%s did not answer in JSON: %q", name, oneLine(text, maxProgressLine))
	}
	if err := a.compiled.Validate(value); err != nil {
		return text, fmt.Errorf("%s's answer does not match the schema: %s", name, oneLine(err.Error(), maxLastWords))
	}
	return answer, nil
}
