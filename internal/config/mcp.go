package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const mcpFileName = ".mcp.json"

// MCPServer is a server from fixpoint.yaml or .mcp.json. Call
// [MCPServer.Resolve] just before connecting.
//
// People write keys straight into these files, so the JSON form holds only
// where the definition is and a digest of it.
type MCPServer struct {
	Name   string `json:"name" yaml:"-"`
	Source string `json:"source" yaml:"-"` // the file that defines it
	Digest string `json:"digest" yaml:"-"`

	Type     string            `json:"-" yaml:"type"`
	Command  string            `json:"-" yaml:"command"`
	Args     []string          `json:"-" yaml:"args"`
	Env      map[string]string `json:"-" yaml:"env"`
	URL      string            `json:"-" yaml:"url"`
	Headers  map[string]string `json:"-" yaml:"headers"`
	Disabled bool              `json:"-" yaml:"disabled"`
}

// Dir is where the server's command starts.
func (s MCPServer) Dir() string { return filepath.Dir(s.Source) }

// from records where the server was defined.
func (s MCPServer) from(source, name string) MCPServer {
	s.Name, s.Source = name, source
	s.Command, s.URL = strings.TrimSpace(s.Command), strings.TrimSpace(s.URL)
	s.Digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", s.Command, s.Args, s.Env, s.URL, s.Headers)))
	return s
}

func (s MCPServer) check(c checker) {
	if s.Disabled {
		return
	}
	c.lacks(blank(s.Command) && s.URL == "", "command", "is missing: give a command to start, or a url")
	c.refuse(s.Command != "" && s.URL != "", "url", "contradicts command: a server has one or the other")
	c.refuse(s.Command != "" && len(s.Headers) > 0, "headers", "apply only to a server with a url; use env")
	c.refuse(s.Command == "" && s.URL != "" && len(s.Args) > 0, "args", "apply only to a server with a command")
	if s.URL != "" && !strings.Contains(s.URL, "${") {
		c.each("url", []string{s.URL}, checkURL)
	}
	switch canonical(s.Type) {
	case "":
	case "stdio":
		c.refuse(s.Command == "" && s.URL != "", "type", "contradicts url; use http")
	case "http", "streamable_http", "streamablehttp":
		c.refuse(s.URL == "" && s.Command != "", "type", "contradicts command; use stdio")
	default:
		c.refuse(true, "type", "%s is not supported; use stdio or http (streamable HTTP)", quote(s.Type))
	}
}

// Resolve returns the server with ${VAR} and ${VAR:-default} expanded by lookup,
// which is usually [os.LookupEnv].
func (s MCPServer) Resolve(lookup func(string) (string, bool)) (MCPServer, error) {
	s, err := s.AsWritten()
	if err != nil {
		return MCPServer{}, err
	}
	var failure error
	expand := func(text string) string {
		expanded, err := Expand(text, lookup)
		failure = cmp.Or(failure, err)
		return expanded
	}
	s.Command, s.URL = expand(s.Command), expand(s.URL)
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	for i, arg := range s.Args {
		s.Args[i] = expand(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = expand(value)
		}
	}
	if failure != nil {
		return MCPServer{}, fmt.Errorf("MCP server %q in %s: %w", s.Name, s.Source, failure)
	}
	return s, nil
}

// AsWritten returns the server's whole definition. One that has been through JSON
// is read from its file again, and refused if it is no longer the same.
func (s MCPServer) AsWritten() (MCPServer, error) {
	if s.Command != "" || s.URL != "" {
		return s, nil
	}
	file := &File{}
	if filepath.Base(s.Source) == mcpFileName {
		file.addMCPFile(s.Source)
	} else if data, err := readFile(s.Source); err == nil {
		if file, err = Parse(s.Source, data); err != nil {
			return s, err
		}
	}
	if now, ok := file.MCP[s.Name]; ok && now.Digest == s.Digest {
		return now, nil
	}
	return s, fmt.Errorf("MCP server %q in %s has changed since this run started; put it back or start a new run", s.Name, s.Source)
}

var reference = regexp.MustCompile(`\$\{([a-zA-Z_][a-zA-Z0-9_]*)(:-[^}]*)?\}`)

// Expand replaces ${VAR} and ${VAR:-default}. A variable that is not set and
// has no default is an error.
func Expand(text string, lookup func(string) (string, bool)) (string, error) {
	var err error
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		name, fallback, hasFallback := strings.Cut(match[len("${"):len(match)-1], ":-")
		value, set := lookup(name)
		if !set && !hasFallback && err == nil {
			err = fmt.Errorf("the environment variable %s is not set; set it, or write ${%[1]s:-default}", name)
		}
		return cmp.Or(value, fallback)
	})
	return expanded, err
}

// addMCPFile adds the servers of a .mcp.json that fixpoint.yaml does not name.
func (f *File) addMCPFile(path string) {
	data, err := readFile(path)
	var definitions map[string]json.RawMessage
	if err == nil {
		definitions, err = mcpDefinitions(path, data)
	}
	if err != nil {
		f.Warnings = append(f.Warnings, err.Error()+"; its servers are left out")
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if _, overridden := f.MCP[name]; overridden {
			continue
		}
		server, err := parseMCPServer(definitions[name])
		if err != nil {
			f.Warnings = append(f.Warnings, printable(fmt.Sprintf("%s: server %s is left out: %v", path, quote(name), err)))
			continue
		}
		if f.MCP == nil {
			f.MCP = map[string]MCPServer{}
		}
		f.MCP[name] = server.from(path, name)
	}
}

func mcpDefinitions(path string, data []byte) (map[string]json.RawMessage, error) {
	text, fault := toUTF8(data)
	if fault != nil {
		return nil, &Error{Path: path, Faults: []Fault{*fault}}
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	var file struct{ MCPServers map[string]json.RawMessage }
	err := json.Unmarshal(text, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := len(splitLines(text[:max(syntax.Offset-1, 0)]))
		return nil, &Error{Path: path, Faults: []Fault{{Line: line, Message: "not valid JSON: " + err.Error()}}}
	}
	if err != nil || file.MCPServers == nil {
		return nil, fmt.Errorf(`%s: expected {"mcpServers": {"NAME": {"command": …}}}`, path)
	}
	return file.MCPServers, nil
}

// jsonText is a string, or a number or boolean as it was written.
type jsonText string

func (t *jsonText) UnmarshalJSON(data []byte) error {
	if strings.ContainsRune(`"[{n`, rune(data[0])) {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = jsonText(data)
	return nil
}

// parseMCPServer ignores unknown keys, which are for other programs.
func parseMCPServer(definition json.RawMessage) (MCPServer, error) {
	var raw struct {
		Type, Command, URL string
		Args               []jsonText
		Env, Headers       map[string]jsonText
		Disabled           bool
	}
	if json.Unmarshal(definition, &raw) != nil {
		return MCPServer{}, errors.New("type, command and url must be text, args a list of texts, and env and headers objects of texts")
	}
	server := MCPServer{
		Type: raw.Type, Command: raw.Command, URL: raw.URL, Disabled: raw.Disabled,
		Env: texts(raw.Env), Headers: texts(raw.Headers),
	}
	for _, arg := range raw.Args {
		server.Args = append(server.Args, string(arg))
	}
	c := newChecker()
	if server.check(c); len(*c.found) > 0 {
		first := (*c.found)[0]
		return MCPServer{}, fmt.Errorf("%s %s", first.key[0], first.message)
	}
	return server, nil
}

func texts(values map[string]jsonText) map[string]string {
	converted := map[string]string{}
	for name, value := range values {
		converted[name] = string(value)
	}
	return converted
}
