// Command floor is the benchmark's bare loop over the SDK's client. It keeps the
// history as bytes and reads a stream of one block. It has no validation, limits,
// time-outs, accounting or hooks, and is of no use against a real model.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/invopop/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/fixpoint/fixpoint/bench/work"
)

func main() { work.Main(connect) }

func connect(job work.Job) (work.Run, error) {
	client := anthropic.NewClient(option.WithBaseURL(job.URL), option.WithAPIKey(work.APIKey))
	opening, err := openingBytes()
	return func(ctx context.Context, hear func(string)) (string, error) {
		body := bytes.Clone(opening)
		lines := make([]byte, 4096)
		for {
			var response *http.Response
			if err := client.Post(ctx, "v1/messages", append(body, "]}"...), &response); err != nil {
				return "", err
			}
			b, err := read(response, lines, hear)
			if err != nil || b.id == "" {
				return b.text, err
			}
			if body, err = answer(body, b); err != nil {
				return "", err
			}
		}
	}, err
}

// openingBytes returns the first request, without the brackets that close it.
func openingBytes() ([]byte, error) {
	schema, err := json.Marshal((&jsonschema.Reflector{DoNotReference: true, Anonymous: true}).Reflect(work.Input{}))
	tools := make([]string, work.Tools)
	for n := range tools {
		tools[n] = fmt.Sprintf(`{"name":%q,"description":%q,"input_schema":%s}`, work.ToolName(n), work.Description, schema)
	}
	return fmt.Appendf(nil, `{"model":%q,"max_tokens":%d,"stream":true,"system":%q,"tools":[%s],"messages":[{"role":"user","content":%q}`,
		work.Model, work.MaxTokens, work.System, strings.Join(tools, ","), work.Prompt), err
}

// A block is text, or a call with its input as text.
type block struct{ id, name, text string }

func read(response *http.Response, buffer []byte, hear func(string)) (b block, err error) {
	defer response.Body.Close()
	var text strings.Builder
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(buffer, 1<<20)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok {
			continue
		}
		switch gjson.GetBytes(data, "type").Str {
		case "content_block_start":
			b.id, b.name = gjson.GetBytes(data, "content_block.id").Str, gjson.GetBytes(data, "content_block.name").Str
		case "content_block_delta":
			if b.id != "" {
				text.WriteString(gjson.GetBytes(data, "delta.partial_json").Str)
				continue
			}
			piece := gjson.GetBytes(data, "delta.text").Str
			text.WriteString(piece)
			hear(piece)
		}
	}
	b.text = text.String()
	return b, lines.Err()
}

// answer runs a call, and adds it and its result to the history.
func answer(body []byte, call block) ([]byte, error) {
	var in work.Input
	if err := json.Unmarshal([]byte(call.text), &in); err != nil {
		return nil, err
	}
	result, err := json.Marshal(work.Result(in))
	return fmt.Appendf(body, `,{"role":"assistant","content":[{"type":"tool_use","id":%q,"name":%q,"input":%s}]}`+
		`,{"role":"user","content":[{"type":"tool_result","tool_use_id":%[1]q,"content":%[4]s}]}`, call.id, call.name, call.text, result), err
}
