package workflow

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

// interpreterFlag, as the only argument, turns any program that links this
// package into a script's interpreter. It has a process of its own because goja
// cannot limit memory.
const interpreterFlag = "--fixpoint-workflow-interpreter"

const (
	maxMemory    = 512 << 20
	maxCallDepth = 10_000
	memoryPoll   = 10 * time.Millisecond
)

//go:embed prelude.js
var prelude string

func init() {
	if len(os.Args) != 2 || os.Args[1] != interpreterFlag {
		return
	}
	go watchMemory()
	if err := interpret(bufio.NewReader(os.Stdin), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func watchMemory() {
	debug.SetMemoryLimit(maxMemory * 3 / 4) // so that garbage alone never reaches the limit
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for range time.Tick(memoryPoll) {
		if metrics.Read(samples); samples[0].Value.Uint64()+samples[1].Value.Uint64() > maxMemory {
			fmt.Fprintf(os.Stderr, "the script used more than %d MiB of memory; keep large data in files, and pass their names\n", maxMemory>>20)
			os.Exit(1)
		}
	}
}

// interpret reads a start and then answers, a line each, and writes a turn after each.
func interpret(in *bufio.Reader, out io.Writer) error {
	line, err := in.ReadString('\n')
	if err != nil {
		return err
	}
	var s start
	if err := json.Unmarshal([]byte(line), &s); err != nil {
		return err
	}
	program, err := compile(s.Name, s.Source)
	if err != nil {
		return err
	}
	if s.CheckOnly {
		_, err := fmt.Fprintln(out, "{}")
		return err
	}
	vm := newInterpreter(s)
	for err = vm.begin(program, line); err == nil; _, err = vm.call("answer", vm.ToValue(line)) {
		turn, err := vm.call("turn", vm.unhandledReasons()...)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, turn)
		if line, err = in.ReadString('\n'); err != nil {
			return nil // the workflow is over
		}
	}
	if errors.As(err, new(*goja.StackOverflowError)) {
		return fmt.Errorf("%s: calls are nested more than %d deep; look for a function that calls itself without end", s.Name, maxCallDepth)
	}
	return err
}

// compile makes a script the body of an async function, without moving its lines.
func compile(name, source string) (*goja.Program, error) {
	if rest, ok := strings.CutPrefix(source, "#!"); ok {
		source = "//" + rest
	}
	// A source map's address would be read from the disk.
	tree, err := goja.Parse(name, "(async function () {"+source+"\n})", parser.WithDisableSourceMaps)
	var program *goja.Program
	if err == nil {
		program, err = goja.CompileAST(tree, false)
	}
	fault, ok := errors.AsType[*goja.CompilerSyntaxError](err)
	if !ok || fault.File == nil {
		return program, err
	}
	lines := strings.Split(strings.TrimRight(source, "\r\n"), "\n")
	line := min(max(fault.File.Position(fault.Offset).Line, 1), len(lines))
	if first, _, _ := strings.Cut(strings.TrimSpace(lines[line-1]), " "); first == "import" || first == "export" {
		fault.Message = "a script has no modules, so remove `" + first + "`; agent, goal, sh, map, merge and log are already there"
	}
	return nil, fmt.Errorf("%s:%d: syntax error: %s", name, line, fault.Message)
}

// A strand is the script's top level, or one item of a map. Each counts its own
// steps and draws its own random numbers, so neither depends on the others' pace.
type strand struct {
	item   string
	counts map[[sha256.Size]byte]int
	random *rand.Rand
}

// An interpreter runs one script, and follows which strand is running across awaits.
type interpreter struct {
	*goja.Runtime
	seed      string
	current   *strand
	exports   *goja.Object
	unhandled []*goja.Promise
}

func newInterpreter(s start) *interpreter {
	vm := &interpreter{Runtime: goja.New(), seed: s.Seed}
	vm.current = &strand{}
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	vm.SetMaxCallStackSize(maxCallDepth)
	vm.SetTimeSource(func() time.Time { return s.Now })
	vm.SetRandSource(vm.random)
	vm.SetAsyncContextTracker(vm)
	vm.SetPromiseRejectionTracker(func(p *goja.Promise, op goja.PromiseRejectionOperation) {
		if op == goja.PromiseRejectionReject {
			vm.unhandled = append(vm.unhandled, p)
		} else if i := slices.Index(vm.unhandled, p); i >= 0 {
			vm.unhandled = slices.Delete(vm.unhandled, i, i+1)
		}
	})
	return vm
}

// Grab implements [goja.AsyncContextTracker].
func (vm *interpreter) Grab() any { return vm.current }

// Resumed implements [goja.AsyncContextTracker].
func (vm *interpreter) Resumed(grabbed any) { vm.current = grabbed.(*strand) }

// Exited implements [goja.AsyncContextTracker].
func (vm *interpreter) Exited() {}

func (vm *interpreter) begin(program *goja.Program, startJSON string) error {
	value, err := vm.RunScript("<fixpoint>", prelude)
	if err != nil {
		return err
	}
	install, _ := goja.AssertFunction(value)
	host := map[string]any{"item": func() string { return vm.current.item }, "identify": vm.identify, "within": vm.within}
	if value, err = install(goja.Undefined(), vm.ToValue(host), vm.ToValue(startJSON)); err != nil {
		return err
	}
	vm.exports = value.ToObject(vm.Runtime)
	if value, err = vm.RunProgram(program); err == nil {
		_, err = vm.call("run", value)
	}
	return err
}

// call runs a function of the prelude, and then the script until it can go no further.
func (vm *interpreter) call(name string, args ...goja.Value) (goja.Value, error) {
	function, _ := goja.AssertFunction(vm.exports.Get(name))
	return function(goja.Undefined(), args...)
}

// identify names something by its strand, its text, and how often that strand has had the same text.
func (vm *interpreter) identify(text string) string {
	s, digest := vm.current, sha256.Sum256([]byte(text))
	if s.counts == nil {
		s.counts = map[[sha256.Size]byte]int{}
	}
	s.counts[digest]++
	id := sha256.Sum256(slices.Concat(digest[:], []byte(strconv.Itoa(s.counts[digest])+s.item)))
	return hex.EncodeToString(id[:8])
}

// within calls fn on a new strand.
func (vm *interpreter) within(item string, fn goja.Callable) (goja.Value, error) {
	outer := vm.current
	defer func() { vm.current = outer }()
	vm.current = &strand{item: item}
	return fn(goja.Undefined())
}

func (vm *interpreter) random() float64 {
	s := vm.current
	if s.random == nil {
		s.random = rand.New(rand.NewChaCha8(sha256.Sum256([]byte(vm.seed + s.item))))
	}
	return s.random.Float64()
}

// unhandledReasons holds the first rejection that nothing has caught so far, if there is one.
func (vm *interpreter) unhandledReasons() []goja.Value {
	if len(vm.unhandled) == 0 {
		return nil
	}
	return []goja.Value{vm.unhandled[0].Result()}
}
