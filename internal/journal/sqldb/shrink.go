package sqldb

import (
	"context"
	"time"
)

// Yield pauses between the transactions of a long job. Other processes only
// poll for SQLite's lock, so they would not find it free otherwise.
func (db *DB) Yield() {
	if !db.postgres {
		time.Sleep(10 * time.Millisecond)
	}
}

// Shrink gives the space of deleted rows back to the file system, in steps
// short enough that other writers go on. Postgres does this by itself.
func (db *DB) Shrink(ctx context.Context) error {
	if db.postgres {
		return nil
	}
	for before := int64(-1); ; {
		var free int64
		if _, err := Get(ctx, db, "PRAGMA freelist_count", nil, &free); err != nil {
			return err
		}
		if free == 0 || free == before {
			break
		}
		before = free
		db.Yield()
		// The pragma frees one page for each row read.
		if err := db.Tx(ctx, func(ctx context.Context, tx Querier) error {
			return tx.Each(ctx, "PRAGMA incremental_vacuum(2000)", nil, nil, func() error { return nil })
		}); err != nil {
			return err
		}
	}
	_, err := Get(ctx, db, "PRAGMA wal_checkpoint(TRUNCATE)", nil, new(int), new(int), new(int))
	return err
}
