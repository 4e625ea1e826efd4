package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Limits on a file once its aliases are expanded.
const (
	maxDepth        = 64
	maxExpandedSize = 8 << 20
	nodeSize        = 16 // what a value counts for, besides its text
)

// parseYAML returns the root of the file's one document, or nil if it is empty.
func parseYAML(text []byte) (*yaml.Node, *Fault) {
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(err, text)
		case len(document.Content) == 0 || isNull(document.Content[0]):
			continue
		case root != nil:
			return nil, &Fault{Line: document.Line, Message: "a second YAML document starts here; remove the --- and keep one"}
		}
		root = document.Content[0]
		budget := maxExpandedSize
		if fault := checkExpansion(root, 0, &budget); fault != nil {
			return nil, fault
		}
	}
}

// checkExpansion walks the document as its aliases spell it out, until a limit is passed.
func checkExpansion(node *yaml.Node, depth int, budget *int) *Fault {
	if depth > maxDepth {
		return &Fault{Line: node.Line, Message: "nested more than 64 levels deep, or an alias refers to itself; flatten it"}
	}
	if *budget -= nodeSize + len(node.Value); *budget < 0 {
		return &Fault{Line: node.Line, Message: "the file expands to more than 8 MiB; use fewer aliases, or top-level defaults"}
	}
	if node.Kind == yaml.AliasNode {
		return checkExpansion(node.Alias, depth+1, budget)
	}
	for _, child := range node.Content {
		if fault := checkExpansion(child, depth+1, budget); fault != nil {
			return fault
		}
	}
	return nil
}

var (
	unknownAnchor         = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	misplacedNoBreakSpace = regexp.MustCompile(`^ *(-|[\w-]+:)?\x{a0}`)
)

func syntaxFault(err error, text []byte) *Fault {
	lines := splitLines(text)
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	line := 1
	if parseErr, ok := errors.AsType[*yaml.ParserError](err); ok {
		message, line = parseErr.Message, firstBadLine(lines, err, max(parseErr.Line, 1))
	} else if m := unknownAnchor.FindStringSubmatch(message); m != nil {
		line = 1 + max(0, slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "*"+m[1]) }))
	}
	hint := syntaxHint(message, lines[line-1])
	if i := slices.IndexFunc(lines[:line], misplacedNoBreakSpace.MatchString); i >= 0 {
		line, hint = i+1, "replace the no-break spaces, which come with copied text, by plain ones"
	}
	return &Fault{Line: line, Message: "not valid YAML: " + message + "; " + hint}
}

// firstBadLine finds the shortest start of the file that fails as the whole
// does. The parser itself names the line where the enclosing block began.
func firstBadLine(lines []string, whole error, from int) int {
	low, high := min(from, len(lines)), len(lines)
	for low < high {
		middle := (low + high) / 2
		var node yaml.Node
		err := yaml.Unmarshal([]byte(strings.Join(lines[:middle], "\n")+"\n"), &node)
		if err != nil && err.Error() == whole.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

func syntaxHint(message, line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown code fence"
	case strings.Contains(message, "anchor"), strings.Contains(message, "alphabetic or numeric"):
		return "put quotes around a value that starts with * or &"
	case strings.Contains(message, "mapping values"):
		return "check the indentation, and put quotes around a value that holds a colon"
	case strings.Contains(message, "escape"):
		return "use single quotes around a value that holds a backslash"
	case strings.Contains(message, "cannot start any token"):
		return "put quotes around a value that starts with @, % or `"
	}
	return "check the indentation, and that quotes and brackets are closed"
}

func splitLines(text []byte) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
