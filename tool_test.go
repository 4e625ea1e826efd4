package fixpoint_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
)

type order struct {
	ID    int64   `json:"id"`
	Unit  string  `json:"unit,omitempty" jsonschema:"enum=kg,enum=lb,default=kg"`
	Small int8    `json:"small,omitempty"`
	Note  *string `json:"note,omitempty"`
	Lines []struct {
		Count int `json:"count" jsonschema:"minimum=1"`
	} `json:"lines,omitempty"`
}

func orderTool(runs *atomic.Int32, opts ...fixpoint.ToolOption) *fixpoint.Tool {
	return fixpoint.NewTool("order", "Places an order", func(_ context.Context, in order) (order, error) {
		runs.Add(1)
		return in, nil
	}, opts...)
}

func TestValidInputReachesTheFunctionExactly(t *testing.T) {
	for input, want := range map[string]string{
		`{"id":9007199254740993}`:            `{"id":9007199254740993,"unit":"kg"}`,
		`{"id":3.0,"unit":"lb","note":null}`: `{"id":3,"unit":"lb"}`,
		`{"id":1e3,"note":"<a&b>"}`:          `{"id":1000,"unit":"kg","note":"<a&b>"}`,
	} {
		equal(t, input, resultOf(t, orderTool(new(atomic.Int32)), input).Text, want)
	}
}

func TestInvalidInputNeverReachesTheFunction(t *testing.T) {
	for input, faults := range map[string][]string{
		`{"unit":"g","extra":1,"lines":[{"count":0},{"count":"x"}]}`: {"'id'", "/unit", "'extra'", "/lines/0/count", "/lines/1/count"},
		`{"id":1,"small":300}`:       {"/small", "300"},
		`{"id":9223372036854775808}`: {"/id"},
		`{"id":1.5}`:                 {"/id"},
		`{"id":1e999999999}`:         {"/id", "out of range"},
		`{"id":1,"id":2}`:            {"/id", "twice"},
		`{"ID":1}`:                   {"'ID'"},
		`{"id":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`: {"nested"},
	} {
		var runs atomic.Int32
		result := resultOf(t, orderTool(&runs), input)
		contains(t, result.Text, faults...)
		if !result.IsError || runs.Load() != 0 {
			t.Errorf("%s: is_error %v after %d runs", input, result.IsError, runs.Load())
		}
	}
}

type (
	labels []string
	tree   struct {
		Labels labels  `json:"labels,omitempty" jsonschema:"minItems=2"`
		Paging paging  `json:"paging,omitzero"`
		Kids   []*tree `json:"kids,omitempty"`
	}
	paging struct {
		Size int `json:"size,omitempty" jsonschema:"default=20"`
	}
	titled struct {
		Title string `json:"title"`
	}
	retitled struct {
		Title int `json:"title,omitempty"`
		titled
	}
	numbers struct {
		Counts []count     `json:"counts,omitempty"`
		Big    uint64      `json:"big,omitempty"`
		ByID   map[int]int `json:"by_id,omitempty"`
	}
	count struct{ N uint8 }
)

func mirror[In any]() *fixpoint.Tool {
	return fixpoint.NewTool("t", "", func(_ context.Context, in In) (In, error) { return in, nil })
}

func TestSchemasFitTheirTypes(t *testing.T) {
	for _, c := range []struct {
		tool  *fixpoint.Tool
		input string
		want  []string
	}{
		{mirror[tree](), `{"kids":[{"labels":["a"]}]}`, []string{"/kids/0/labels: minItems"}},
		{mirror[tree](), `{"kids":[{}]}`, []string{`{"paging":{"size":20},"kids":[{"paging":{"size":20}}]}`}},
		{mirror[struct {
			Outer struct {
				Inner paging `json:",omitzero"`
			} `json:",omitzero"`
		}](), `{}`, []string{`{"Outer":{"Inner":{"size":20}}}`}},
		{mirror[retitled](), `{"title":3}`, []string{`{"title":3}`}},
		{mirror[retitled](), `{}`, []string{`{}`}},
		{mirror[numbers](), `{"big":18446744073709551615,"by_id":{"-1":3.0}}`, []string{`{"big":18446744073709551615,"by_id":{"-1":3}}`}},
		{mirror[numbers](), `{"big":-1,"counts":[{"N":255},{"N":256}],"x":1}`, []string{"/big", "/counts/1/N", "'x'"}},
	} {
		contains(t, resultOf(t, c.tool, c.input).Text, c.want...)
	}
}

func TestDefaultBehindAReferenceIsFilledIn(t *testing.T) {
	schema := json.RawMessage(`{"properties":{"unit":{"$ref":"#/$defs/unit"}},"$defs":{"unit":{"default":"kg"}}}`)
	tool := fixpoint.NewRawTool("t", "", schema, func(_ context.Context, in json.RawMessage) (string, error) { return string(in), nil })
	equal(t, "input", resultOf(t, tool, `{}`).Text, `{"unit":"kg"}`)
}

func TestBadToolsFailBeforeAnyRequest(t *testing.T) {
	raw := func(schema string) *fixpoint.Tool {
		return fixpoint.NewRawTool("culprit", "", json.RawMessage(schema), func(context.Context, json.RawMessage) (string, error) { return "", nil })
	}
	for name, c := range map[string]struct {
		tools tools
		want  string
	}{
		"name":          {tools{echo("get weather")}, `"get weather"`},
		"two of a name": {tools{echo("web_search"), echo("web_search")}, `Tools[0] and Tools[1] are both named "web_search"`},
		"nil":           {tools{nil}, "Tools[0]"},
		"zero":          {tools{{}}, "Tools[0]"},
		"not JSON":      {tools{raw(`{`)}, "culprit"},
		"bad keyword":   {tools{raw(`{"properties":{"a":{"type":"string","required":true}}}`)}, "/properties/a/required"},
		"array root":    {tools{raw(`{"type":"array"}`)}, "culprit"},
		"file ref":      {tools{raw(`{"properties":{"a":{"$ref":"file:///no/such/schema.json"}}}`)}, "culprit"},
		"string input":  {tools{fixpoint.NewTool("culprit", "", func(context.Context, string) (string, error) { return "", nil })}, "must be an object"},
		"channel field": {tools{fixpoint.NewTool("culprit", "", func(context.Context, struct{ C chan int }) (string, error) { return "", nil })}, "chan int"},
		"no SDK tool":   {tools{fixpoint.FromSDK(nil)}, "nil tool"},
		"no function":   {tools{fixpoint.NewTool[none, string]("culprit", "", nil)}, "nil"},
	} {
		t.Run(name, func(t *testing.T) {
			runner, server := script(t, c.tools)
			result, err := runner.Run(t.Context(), "go")
			contains(t, fmt.Sprint(err), c.want)
			equal(t, "requests", len(server.Requests()), 0)
			equal(t, "turns", result.Turns, 0)
		})
	}
}

func TestToolNamedLikeAServerToolIsRefused(t *testing.T) {
	runner, _ := script(t, tools{echo("web_search")})
	runner.Params.Tools = []anthropic.BetaToolUnionParam{{OfWebSearchTool20250305: &anthropic.BetaWebSearchTool20250305Param{}}}
	_, err := runner.Run(t.Context(), "go")
	contains(t, fmt.Sprint(err), "Tools[0] and Params.Tools[0]")
}

func TestAPIErrorAboutAToolNamesIt(t *testing.T) {
	runner, _ := script(t, tools{echo("a"), echo("b")}, fake.Error(400, "tools.1.custom.input_schema: JSON schema is invalid"))
	_, err := runner.Run(t.Context(), "go")
	contains(t, fmt.Sprint(err), `tool "b"`)
}

func TestRawSchemasAreRepairedAndStillEnforced(t *testing.T) {
	long := strings.Repeat("x", 65)
	for name, c := range map[string]struct{ schema, valid, want, invalid string }{
		"root union": {`{"type":"object","anyOf":[{"required":["a"]},{"required":["b"]}]}`, `{"b":1}`, `{"b":1}`, `{"c":1}`},
		"odd names": {
			`{"properties":{"ids[]":{"type":"array"},"ids__":{},"StartTime<":{},"` + long + `":{}},"required":["ids[]"]}`,
			`{"ids___2":[],"ids__":1,"StartTime_":2,"` + long[:64] + `":3}`, `{"ids[]":[],"ids__":1,"StartTime\u003c":2,"` + long + `":3}`, `{"ids___2":1}`,
		},
		"root reference": {`{"$ref":"#/$defs/a","$defs":{"a":{"type":"object","required":["n"]}}}`, `{"n":1}`, `{"n":1}`, `{}`},
		"older draft": {
			`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"p":{"items":[{"minimum":1,"exclusiveMinimum":true}]}}}`,
			`{"p":[2]}`, `{"p":[2]}`, `{"p":[1]}`,
		},
		"look-ahead": {`{"properties":{"s":{"pattern":"^(?!x)"}}}`, `{"s":"a"}`, `{"s":"a"}`, `{"s":"x"}`},
	} {
		t.Run(name, func(t *testing.T) {
			tool := fixpoint.NewRawTool("t", "", json.RawMessage(c.schema), func(_ context.Context, in json.RawMessage) (string, error) {
				return string(in), nil
			})
			equal(t, "result", resultOf(t, tool, c.valid).Text, c.want)
			equal(t, "is_error", resultOf(t, tool, c.invalid).IsError, true)
		})
	}
}

func TestStrictToolIsReducedAndCheckedInFull(t *testing.T) {
	var runs atomic.Int32
	runner, server := script(t, tools{orderTool(&runs, fixpoint.Strict()), echo("map", fixpoint.Strict())},
		fake.ToolUse("order", `{"id":1,"lines":[{"count":0}]}`), done)
	run(t, nil, runner, "go")
	equal(t, "strict", last(server).Field("tools.0.strict"), "true")
	equal(t, "strict on a map", last(server).Field("tools.1.strict"), "")
	contains(t, last(server).Results()[0].Text, "/lines/0/count")
	equal(t, "runs", runs.Load(), 0)
}

func TestSDKToolWorksUnchanged(t *testing.T) {
	type input struct {
		City string `json:"city" jsonschema:"required"`
	}
	sdk, err := toolrunner.NewBetaToolFromJSONSchema("city", "Greets a city",
		func(_ context.Context, in input) (anthropic.BetaToolResultBlockParamContentUnion, error) {
			return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: "hello " + in.City}}, nil
		})
	must(t, err)
	equal(t, "result", resultOf(t, fixpoint.FromSDK(sdk), `{"city":"Oslo"}`).Text, "hello Oslo")
	equal(t, "is_error", resultOf(t, fixpoint.FromSDK(sdk), `{}`).IsError, true)
}

func TestAnthropicDefinedToolHasNoSchema(t *testing.T) {
	runner, server := script(t, tools{echo("memory", fixpoint.ToolFields(map[string]any{"type": "memory_20250818"}))}, done)
	run(t, nil, runner, "go")
	equal(t, "tool", last(server).Field("tools.0"), `{"name":"memory","type":"memory_20250818"}`)
}

func TestResultsOfEveryKindAreAccepted(t *testing.T) {
	type name string
	picture := blankPNG(2, 2)
	sdkImage := anthropic.NewImageBlockBase64("image/jpeg", base64.StdEncoding.EncodeToString(picture))
	for label, c := range map[string]struct {
		value   any
		want    string
		isError bool
	}{
		"named string":      {name("Ada"), `"content":"Ada"`, false},
		"empty":             {"", `"type":"tool_result"`, false},
		"blank":             {" \n", `"type":"tool_result"`, false},
		"invalid UTF-8":     {"a\xffb", "a\ufffdb", false},
		"text and image":    {fixpoint.Content{fixpoint.Text(""), fixpoint.Image(picture)}, `"media_type":"image/png"`, false},
		"mislabelled":       {sdkImage, `"media_type":"image/png"`, false},
		"PDF":               {fixpoint.Document([]byte("%PDF-1.4")), `"application/pdf"`, false},
		"block's pointer":   {new(fixpoint.Text("one")), `"content":"one"`, false},
		"NaN":               {math.NaN(), "cannot be sent as JSON", true},
		"NUL":               {"a\x00", `a\u0000`, false},
		"text document":     {fixpoint.Document([]byte("notes")), `"data":"notes"`, false},
		"binary document":   {fixpoint.Document([]byte{0xff}), "neither a PDF", true},
		"huge screenshot":   {fixpoint.Content{fixpoint.Text("kept"), fixpoint.Image(blankPNG(1, 8001))}, "1×8001", true},
		"not an image":      {fixpoint.Image([]byte("<svg/>")), "not a JPEG", true},
		"not JSON":          {make(chan int), "cannot be sent as JSON", true},
		"SDK block's slice": {[]anthropic.ContentBlockParamUnion{anthropic.NewTextBlock("one")}, `"content":"one"`, false},
	} {
		t.Run(label, func(t *testing.T) {
			result := resultOf(t, returning("t", c.value, nil), `{}`)
			contains(t, result.JSON, c.want)
			equal(t, "is_error", result.IsError, c.isError)
		})
	}
}

func TestTooManyLargeImagesBecomeErrors(t *testing.T) {
	runner, server := script(t, tools{returning("shot", fixpoint.Image(blankPNG(2001, 1)), nil)}, call("shot").Times(21), done)
	runner.MaxTurns = 30
	run(t, nil, runner, "go")
	equal(t, "20th is_error", server.Requests()[20].Results()[0].IsError, false)
	contains(t, last(server).Results()[0].Text, "at most 20 images")
}

func TestMediaThatTheAPIRefusesIsDropped(t *testing.T) {
	runner, server := script(t, tools{returning("pdf", fixpoint.Document([]byte("%PDF-broken")), nil)},
		fake.Blocks(fake.Thinking("hm"), call("pdf")), fake.Error(400, "The PDF specified was not valid."), done)
	run(t, nil, runner, "go")
	contains(t, last(server).Results()[0].Text, "removed")
}

func TestOversizedResultIsCutBetweenCharacters(t *testing.T) {
	runner, server := script(t, tools{returning("big", strings.Repeat("日", 1000), nil), returning("bad", "", errors.New(strings.Repeat("e", 1000)))},
		fake.Blocks(call("big"), call("bad")), done)
	runner.MaxResultBytes = 100
	run(t, nil, runner, "go")
	results := last(server).Results()
	contains(t, results[0].Text, strings.Repeat("日", 33)+"\n", "truncated", "2901")
	lacks(t, results[0].Text, string(utf8.RuneError))
	contains(t, results[1].Text, "truncated")
}

type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestFailuresBecomeErrorResults(t *testing.T) {
	hang := make(chan struct{})
	defer close(hang)
	for name, c := range map[string]struct {
		fn           func() error
		told, logged string
	}{
		"error":          {func() error { return errors.New("no such city") }, "no such city", "error_type=error"},
		"empty error":    {func() error { return errors.New("") }, "no reason", "error_type=error"},
		"panic":          {func() error { panic("boom") }, "boom", "tool_test.go"},
		"panic with nil": {func() error { panic(error(nil)) }, "panicked", "error_type=panic"},
		"Goexit":         {func() error { runtime.Goexit(); return nil }, "exited", "error_type=panic"},
		"nil pointer":    {func() error { return (*nilError)(nil) }, "panicked", "error_type=panic"},
		"stack in error": {func() error { return fmt.Errorf("oops\n%s", debug.Stack()) }, "oops", "tool_test.go"},
		"ignores ctx":    {func() error { <-hang; return nil }, "timed out", "error_type=timeout"},
		"chosen": {func() error {
			return &fixpoint.ToolError{Message: "try later", Type: "busy", Err: errors.New("db-7 is down")}
		}, "try later", "db-7 is down"},
	} {
		t.Run(name, func(t *testing.T) {
			tool := fixpoint.NewTool("t", "", func(context.Context, none) (string, error) { return "", c.fn() })
			runner, server := script(t, tools{tool}, call("t"), done)
			if name == "ignores ctx" {
				runner.ToolTimeout = 10 * time.Millisecond
			}
			logs := captureLog(runner)
			run(t, nil, runner, "go")
			result := last(server).Results()[0]
			equal(t, "is_error", result.IsError, true)
			contains(t, result.Text, c.told)
			lacks(t, result.Text, "goroutine", "db-7")
			contains(t, logs.String(), c.logged, "tool=t", "turn=1", "duration=", "outcome=finished turns=2 calls=1 error_rate=1")
		})
	}
}

func TestUnknownToolIsAnswered(t *testing.T) {
	runner, server := script(t, tools{echo("real")}, call("imagined"), done)
	run(t, nil, runner, "go")
	contains(t, last(server).Results()[0].Text, `"imagined"`, "real")
}

func TestParallelCallsAreBoundedAndAnsweredInOrder(t *testing.T) {
	var running, started atomic.Int32
	full := make(chan struct{})
	tool := fixpoint.NewTool("t", "", func(_ context.Context, in struct{ N int }) (int, error) {
		defer running.Add(-1)
		if running.Add(1) > 3 {
			t.Error("more than three calls ran at once")
		}
		if started.Add(1) == 3 {
			close(full)
		}
		<-full
		return in.N, nil
	})
	var calls []fake.Reply
	for n := range 12 {
		calls = append(calls, fake.ToolUse("t", map[string]int{"N": n}))
	}
	runner, server := script(t, tools{tool}, fake.Blocks(calls...), done)
	runner.MaxParallel = 3
	run(t, nil, runner, "go")
	for n, result := range last(server).Results() {
		equal(t, "result", result.Text, fmt.Sprint(n))
	}
}

func TestSerialCallRunsAloneInItsPlace(t *testing.T) {
	var mu sync.Mutex
	var trace string
	step := func(name string, opts ...fixpoint.ToolOption) *fixpoint.Tool {
		return fixpoint.NewTool(name, "", func(context.Context, none) (string, error) {
			for range 2 {
				mu.Lock()
				trace += name
				mu.Unlock()
				runtime.Gosched()
			}
			return "", nil
		}, opts...)
	}
	runner, _ := script(t, tools{step("r"), step("W", fixpoint.Serial())}, fake.Blocks(call("r"), call("r"), call("W"), call("r")), done)
	run(t, nil, runner, "go")
	equal(t, "order", trace, "rrrrWWrr")
}

func TestToolEndsTheRun(t *testing.T) {
	fatal := errors.New("account frozen")
	after, runs := counted("after", fixpoint.Serial())
	runner, server := script(t, tools{returning("stop", "", fixpoint.StopRun(fatal)), returning("submit", "filed", fixpoint.StopRun(nil)), after},
		fake.Blocks(call("stop"), call("after")), call("submit"), done)
	result := run(t, fatal, runner, "go")
	result = run(t, fixpoint.ErrStopped, runner, "go on", fixpoint.WithConversation(result.Conversation))
	equal(t, "later call's runs", runs.Load(), 0)
	run(t, nil, runner, "", fixpoint.WithConversation(result.Conversation))
	equal(t, "result", last(server).Results()[0].Text, "filed")
}

func TestRunnerAsToolSharesTheBudget(t *testing.T) {
	spend := fake.Usage{InputTokens: 40, OutputTokens: 10}
	inner, innerServer := script(t, tools{echo("work")}, fake.Text("found it").Usage(spend), call("work").Usage(spend).Forever())
	task := fake.ToolUse("research", `{"task":"look"}`).Usage(spend)
	outer, server := script(t, tools{inner.AsTool("research", "Researches")}, task, task)
	result := run(t, fixpoint.ErrBudget, outer, "go", fixpoint.WithBudget(fixpoint.Budget{Tokens: 250}))
	equal(t, "answer", last(server).Results()[0].Text, "found it")
	equal(t, "inner requests", len(innerServer.Requests()), 3)
	equal(t, "tokens", result.Usage.Total(), 250)
	equal(t, "turns", result.Turns, 2)
}

func TestRunnerAsToolThatTimesOutIsLeftBehind(t *testing.T) {
	inner, _ := script(t, nil, done.StallAfter(2))
	outer, server := script(t, tools{inner.AsTool("slow", "", fixpoint.ToolTimeout(50*time.Millisecond))}, fake.ToolUse("slow", `{"task":"x"}`), done)
	run(t, nil, outer, "go")
	contains(t, last(server).Results()[0].Text, "timed out")
}

func TestCallTakesEmptyInput(t *testing.T) {
	content, err := echo("t").Call(t.Context(), nil)
	must(t, err)
	equal(t, "input", content.Text(), "{}")
}
