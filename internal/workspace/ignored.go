package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Limits on the ignored files that are saved. They are meant to take in
// settings and keys, and to leave out build output.
const (
	maxIgnoredSize    = 1 << 20
	maxIgnoredTotal   = 32 << 20
	maxIgnoredEntries = 2000 // files and folders looked at
	maxIgnoredFolder  = 100  // an ignored folder with more entries is left out
)

// An ignoredIndex is the tree of saved ignored files, and their nodes by path.
type ignoredIndex struct {
	tree  Tree
	nodes map[string]*node
}

// saveIgnored brings the index up to date, given the ignored paths that a scan met.
func (w *Workspace) saveIgnored(ctx context.Context, old ignoredIndex, candidates []string) (ignoredIndex, error) {
	started := time.Now()
	next := ignoredIndex{nodes: map[string]*node{}}
	var stale []sighting
	for _, seen := range w.smallIgnored(old, candidates) {
		seen.node = cmp.Or(old.nodes[seen.path], &node{Name: path.Base(seen.path)})
		delete(old.nodes, seen.path)
		next.nodes[seen.path] = seen.node
		if seen.node.Stamp != seen.now {
			stale = append(stale, seen)
		}
	}
	var err error
	next.tree, err = w.save(ctx, cmp.Or(old.tree, emptyTree), slices.Collect(maps.Keys(old.nodes)), stale, started)
	return next, err
}

// smallIgnored picks the files to save, breadth first. Those saved before come
// first, so that new files cannot crowd them out.
func (w *Workspace) smallIgnored(old ignoredIndex, candidates []string) []sighting {
	slices.SortFunc(candidates, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	})
	queue := append(slices.Sorted(maps.Keys(old.nodes)), candidates...)
	var files []sighting
	var total int64
	seen := map[string]bool{}
	for i := 0; i < len(queue) && len(seen) < maxIgnoredEntries; i++ {
		path := queue[i]
		if seen[path] || w.rules.Ours[path] {
			continue
		}
		seen[path] = true
		now, err := stampOf(w.onDisk(path))
		switch {
		case err != nil:
		case now.Mode.IsDir():
			queue = append(queue, w.smallFolder(path)...)
		case (now.Mode.IsRegular() || now.isLink()) && now.Size <= maxIgnoredSize && total+now.Size <= maxIgnoredTotal:
			total += now.Size
			files = append(files, sighting{path: path, now: now})
		}
	}
	return files
}

// smallFolder returns the paths in a folder, unless it is large or a cache.
func (w *Workspace) smallFolder(folder string) (paths []string) {
	if looksLikeCache(w.onDisk(folder)) {
		return nil
	}
	f, err := os.OpenFile(w.onDisk(folder), os.O_RDONLY|openPlainly, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(maxIgnoredFolder + 1)
	if len(names) > maxIgnoredFolder {
		return nil
	}
	slices.Sort(names)
	for _, name := range names {
		if !isGitDir(name) && !isLitter(name) {
			paths = append(paths, join(folder, name))
		}
	}
	return paths
}

// A moment is one snapshot. One tree can have several, with different ignored files.
type moment struct{ tree, ignored Tree }

func (w *Workspace) record(m moment) error {
	if err := errors.Join(w.store.keep(refsRuns, w.run, m.tree), w.store.keep(refsIgnored, w.run, m.ignored),
		os.MkdirAll(w.runFile(""), 0o700)); err != nil {
		return err
	}
	f, err := os.OpenFile(w.runFile("history"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "\n%s %s", m.tree, m.ignored) // the newline comes first, to end a torn line
	return errors.Join(err, f.Close())
}

// history returns the run's snapshots on this machine, the latest first.
func (w *Workspace) history() ([]moment, error) {
	text, err := os.ReadFile(w.runFile("history"))
	var moments []moment
	for line := range strings.SplitSeq(string(text), "\n") {
		if tree, ignored, _ := strings.Cut(line, " "); checkTrees(Tree(tree), Tree(ignored)) == nil {
			moments = append(moments, moment{Tree(tree), Tree(ignored)})
		}
	}
	slices.Reverse(moments)
	return moments, err
}

// ignoredWith returns the distinct sets of ignored files saved with a tree, in order.
func ignoredWith(t Tree, moments []moment) (trees []Tree) {
	for _, m := range moments {
		if m.tree == t && !slices.Contains(trees, m.ignored) {
			trees = append(trees, m.ignored)
		}
	}
	return trees
}

// LostIgnored returns the saved ignored files that were deleted or changed
// between two snapshots, which may have given the same tree. It compares the
// latest snapshot that gave to with the last one before it that gave from, and
// for deleted files also with earlier ones that gave from.
func (w *Workspace) LostIgnored(ctx context.Context, from, to Tree) ([]string, error) {
	moments, err := w.history()
	end := slices.IndexFunc(moments, func(m moment) bool { return m.tree == to })
	if err != nil || end < 0 {
		return nil, err
	}
	lost := map[string]bool{}
	for age, before := range ignoredWith(from, moments[end+1:]) {
		edits, err := w.store.compare(ctx, before, moments[end].ignored)
		if err != nil {
			return nil, err
		}
		for _, e := range edits {
			if !e.old.absent() && !e.old.unsaved() && (age == 0 || e.new.absent()) {
				lost[e.path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(lost)), nil
}

// RestoreIgnored puts back ignored files that LostIgnored named: each gets the
// latest version saved with t that differs from what it holds now. It takes a
// snapshot first. A deleted file comes back readable only by its owner.
func (w *Workspace) RestoreIgnored(ctx context.Context, t Tree, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	if _, err := w.Snapshot(ctx); err != nil {
		return err
	}
	moments, err := w.history()
	if err != nil || len(moments) == 0 {
		return fmt.Errorf("no ignored files are saved for this run: %w", cmp.Or(err, os.ErrNotExist))
	}
	wanted := setOf(paths)
	var restores []edit
	for _, saved := range ignoredWith(t, moments) {
		edits, err := w.store.compare(ctx, moments[0].ignored, saved)
		if err != nil {
			return err
		}
		for _, e := range edits {
			if wanted[e.path] && !e.new.absent() {
				delete(wanted, e.path)
				restores = append(restores, e)
			}
		}
	}
	for path := range wanted {
		if !exists(w.onDisk(path)) {
			return fmt.Errorf("%q was not saved with snapshot %s", path, t)
		}
	}
	return w.writeEdits(ctx, w.Root, restores, 0o600)
}
