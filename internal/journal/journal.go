// Package journal stores runs and their events, on SQLite or Postgres.
//
// Anyone may read a run. To write to it, a process takes its [Lease]; each
// write checks that the lease is still the newest, so a run has one writer
// however many processes share the store.
package journal

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/fixpoint/fixpoint/internal/journal/sqldb"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Errors for [errors.Is]. Faults of the store itself are in package sqldb.
var (
	ErrNotFound   = errors.New("no such run")
	ErrAmbiguous  = errors.New("more than one run matches")
	ErrHeld       = errors.New("already running")
	ErrLeaseLost  = errors.New("no longer owned by this process")
	ErrState      = errors.New("the run is in another state")
	ErrNotPending = errors.New("no such approval is pending")
)

const fileName = "journal.db"

// A Journal is an open store. It is safe for concurrent use.
type Journal struct {
	db    *sqldb.DB
	pulse pulse
}

// Open opens the store at a SQLite path or a postgres:// URL, creating or
// upgrading it as needed. An empty location means $FIXPOINT_STORE, or else a
// file in the user's state directory.
func Open(ctx context.Context, location string) (*Journal, error) {
	location, err := Locate(location)
	if err != nil {
		return nil, err
	}
	migrations, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return nil, err
	}
	db, err := sqldb.Open(ctx, location, migrations)
	if err != nil {
		return nil, err
	}
	return &Journal{db: db}, nil
}

// Close releases the leases still held, whose runs then show as interrupted,
// and closes the store.
func (j *Journal) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // one attempt each, with no waiting for a store that is down
	var errs []error
	for _, lease := range j.pulse.held() {
		errs = append(errs, lease.Release(ctx))
	}
	return errors.Join(append(errs, j.db.Close())...)
}

// DB is for packages that keep their own tables, whose migrations live here.
func (j *Journal) DB() *sqldb.DB { return j.db }

// Locate resolves a location, as [Open] takes it, to a URL or an absolute path.
func Locate(location string) (string, error) {
	if location == "" {
		location = strings.TrimSpace(os.Getenv("FIXPOINT_STORE"))
	}
	if sqldb.IsPostgres(location) {
		return location, nil
	}
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return "", fmt.Errorf("a store cannot be a %s:// URL; give the path of a SQLite file or a postgres:// URL", scheme)
	}
	if location == "" {
		dir, err := userStateDir()
		return filepath.Join(dir, fileName), err
	}
	if rest, ok := strings.CutPrefix(location, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		location = home + "/" + rest
	}
	if info, err := os.Stat(location); err == nil && info.IsDir() || strings.HasSuffix(location, "/") {
		location = filepath.Join(location, fileName)
	}
	return filepath.Abs(location)
}

// StateDir creates and returns the private local directory for a store's
// snapshots, locks and worktrees: beside a SQLite file, or in the user's state
// directory for Postgres.
func StateDir(location string) (string, error) {
	location, err := Locate(location)
	if err != nil {
		return "", err
	}
	dir := location + ".d"
	if sqldb.IsPostgres(location) {
		base, err := userStateDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(base, "postgres.d")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot create the state directory (%w); set FIXPOINT_STORE to a path that you can write", err)
	}
	return dir, nil
}

func userStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "fixpoint"), nil
	}
	if dir := os.Getenv("LOCALAPPDATA"); runtime.GOOS == "windows" && dir != "" {
		return filepath.Join(dir, "fixpoint"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find a place for the store (%w); set FIXPOINT_STORE to a path", err)
	}
	return filepath.Join(home, ".local", "state", "fixpoint"), nil
}

// ProjectOf returns the root of the repository that holds dir, or dir itself
// outside one, with symbolic links resolved. It is the value for [Run.Project].
func ProjectOf(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for root := dir; ; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			return root
		}
		if root == filepath.Dir(root) {
			return dir
		}
	}
}
