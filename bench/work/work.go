// Package work is what the clients under test share: the task, the tools, and a
// main function that measures them.
package work

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// The settings of every client.
const (
	Model     = "claude-opus-5-5"
	APIKey    = "dummy"
	System    = "You are a careful assistant. Use the tools to answer."
	Prompt    = "Read the project's files and say what you find."
	MaxTokens = 1024
	MaxTurns  = 10_000

	Tools       = 10
	Description = "Look at one file of the project, and return what it holds."
)

// Input is every tool's input, with the tags of each client's schema library.
type Input struct {
	Path    string `json:"path" jsonschema:"required" jsonschema_description:"The file's path" description:"The file's path"`
	Content string `json:"content,omitempty" jsonschema_description:"Text to compare it with" description:"Text to compare it with"`
	Limit   int    `json:"limit,omitempty" jsonschema_description:"The most lines to return" description:"The most lines to return"`
}

// ToolName names the nth tool.
func ToolName(n int) string { return fmt.Sprint("look_", n%Tools) }

// ResultEnd is the last line of every result.
const ResultEnd = "end of file"

var listing = strings.Repeat("\tif err := open(\"notes.txt\"); err != nil {\n\t\treturn count, err\n\t}\n", 30) + ResultEnd

// Result is what every tool returns: a receipt, and 2 KB of source code.
func Result(in Input) string { return Receipt(in) + "\n" + listing }

// Receipt proves that a tool was given this input.
func Receipt(in Input) string { return fmt.Sprintf("%s %d %s", in.Path, in.Limit, Digest(in.Content)) }

// Digest stands for a text.
func Digest(text string) string {
	return fmt.Sprintf("%d bytes, crc %08x", len(text), crc32.ChecksumIEEE([]byte(text)))
}
