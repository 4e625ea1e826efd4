package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Bounds on instructions, which are sent with every request.
const (
	maxFileBytes  = 48 << 10
	maxTotalBytes = 96 << 10
)

var instructionFiles = []string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"}

// Instructions returns the CLAUDE.md and AGENTS.md files from the root of the
// repository down to dir, each under a heading with its path. Outside a
// repository only dir is read. If they are too long, the nearest are kept, and
// the text says what was cut. A link that leaves the project is not followed.
func Instructions(dir string) (string, error) {
	dirs, inRepository := lineage(dir)
	if !inRepository {
		dirs = dirs[:1]
	}
	root := dirs[len(dirs)-1]
	var sections []string
	seen, room := map[string]bool{"": true}, maxTotalBytes
	for _, dir := range dirs {
		var here []string
		for _, name := range instructionFiles {
			path := findFile(dir, name)
			text, err := readInside(root, path)
			if err != nil {
				return "", fmt.Errorf("reading the project's instructions: %w", err)
			}
			if seen[text] {
				continue // often one file is a link to the other
			}
			seen[text] = true
			if limit := min(room, maxFileBytes); len(text) > limit {
				text = strings.ToValidUTF8(text[:limit], "") + "\n[Cut short here. Read the file for the rest.]"
			}
			room = max(0, room-len(text))
			label, _ := filepath.Rel(root, path)
			here = append(here, "# Instructions from "+filepath.ToSlash(label)+"\n\n"+text)
		}
		sections = append(here, sections...)
	}
	return strings.Join(sections, "\n\n"), nil
}

// findFile returns the path of a file, in whatever letter case it was saved.
func findFile(dir, name string) string {
	path := filepath.Join(dir, filepath.FromSlash(name))
	if exists(dir, name) {
		return path
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), filepath.Base(path)) }); i >= 0 {
		return filepath.Join(filepath.Dir(path), entries[i].Name())
	}
	return path
}

// readInside reads a file, unless it is absent or really lies outside root.
func readInside(root, path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrPermission) {
		return "", err
	} else if err != nil {
		return "", nil
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(relative) {
		return "", nil
	}
	text, err := readText(path, 2*maxFileBytes+2)
	return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")), err
}
