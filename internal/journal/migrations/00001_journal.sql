-- One schema for SQLite and Postgres. Times are microseconds since 1970 and
-- durations are nanoseconds.

-- +goose Up

-- What is rewritten on every append. Long text is kept apart in run_texts.
CREATE TABLE runs (
    id                 TEXT PRIMARY KEY,
    kind               TEXT NOT NULL,
    loop               TEXT NOT NULL,
    project            TEXT NOT NULL,
    parent             TEXT NOT NULL,
    key_hash           TEXT UNIQUE,
    outcome            TEXT NOT NULL,
    created            BIGINT NOT NULL,
    updated            BIGINT NOT NULL,
    seq                BIGINT NOT NULL DEFAULT 0,
    rounds             BIGINT NOT NULL DEFAULT 0,
    turns              BIGINT NOT NULL DEFAULT 0,
    input_tokens       BIGINT NOT NULL DEFAULT 0,
    output_tokens      BIGINT NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT NOT NULL DEFAULT 0,
    cache_read_tokens  BIGINT NOT NULL DEFAULT 0,
    cost_usd           DOUBLE PRECISION NOT NULL DEFAULT 0, -- of the priced spends
    spends             BIGINT NOT NULL DEFAULT 0,
    unpriced           BIGINT NOT NULL DEFAULT 0,
    turn_caps          BIGINT NOT NULL DEFAULT 0, -- conversations that ended at MaxTurns
    advancing_caps     BIGINT NOT NULL DEFAULT 0, -- those of them that were still getting somewhere
    token_caps         BIGINT NOT NULL DEFAULT 0, -- conversations that ended at the max_tokens ceiling
    cutoffs            BIGINT NOT NULL DEFAULT 0, -- replies cut off by max_tokens
    active             BIGINT NOT NULL DEFAULT 0,
    epoch              BIGINT NOT NULL DEFAULT 0, -- rises with each change of owner
    writes             BIGINT NOT NULL DEFAULT 0, -- the owner's last write, so that a retry is not applied twice
    owner              TEXT NOT NULL DEFAULT '',
    expires            BIGINT NOT NULL DEFAULT 0,
    stop_requested     BIGINT NOT NULL DEFAULT 0,
    pruned             BIGINT NOT NULL DEFAULT 0 -- kept only so that its key stays taken
);
CREATE INDEX runs_by_time ON runs (created, id);
CREATE INDEX runs_by_outcome ON runs (outcome, created, id);
CREATE INDEX runs_by_loop ON runs (loop, created, id);
CREATE INDEX runs_by_project ON runs (project, created, id);
CREATE INDEX runs_by_parent ON runs (parent, created, id);

CREATE TABLE run_texts (
    run_id  TEXT PRIMARY KEY,
    dir     TEXT NOT NULL,
    run_key TEXT NOT NULL,
    task    TEXT NOT NULL,
    reason  TEXT NOT NULL DEFAULT '',
    answer  TEXT NOT NULL DEFAULT '',
    spec    BYTEA
);

CREATE TABLE events (
    run_id TEXT NOT NULL,
    seq    BIGINT NOT NULL,
    at     BIGINT NOT NULL,
    kind   TEXT NOT NULL,
    scope  TEXT NOT NULL,
    role   TEXT NOT NULL,
    round  BIGINT NOT NULL,
    data   BYTEA NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- A workflow's run holds thousands of conversations, each read by its scope.
CREATE INDEX events_by_scope ON events (run_id, scope, seq);

-- The two tallies are derived from events in the transaction that appends them.
-- Each event counts twice: at its instant (daily = 0) and in its UTC day
-- (daily = 1). A period is read as whole days plus the instants at its edges.
CREATE TABLE spend_tally (
    daily              BIGINT NOT NULL,
    at                 BIGINT NOT NULL,
    project            TEXT NOT NULL,
    loop               TEXT NOT NULL,
    model              TEXT NOT NULL,
    role               TEXT NOT NULL,
    turns              BIGINT NOT NULL,
    input_tokens       BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cost_usd           DOUBLE PRECISION NOT NULL,
    unpriced           BIGINT NOT NULL,
    PRIMARY KEY (daily, at, project, loop, model, role)
);

CREATE TABLE call_tally (
    daily      BIGINT NOT NULL,
    at         BIGINT NOT NULL,
    tool       TEXT NOT NULL,
    error_type TEXT NOT NULL,
    try        BIGINT NOT NULL,
    band       BIGINT NOT NULL, -- of latency: two bands to each doubling
    calls      BIGINT NOT NULL,
    duration   BIGINT NOT NULL,
    PRIMARY KEY (daily, at, tool, error_type, try, band)
);

-- One row for each run in which a kind of failure occurred. Rows outlive their runs.
CREATE TABLE failures (
    project  TEXT NOT NULL,
    category TEXT NOT NULL,
    topic    TEXT NOT NULL,
    run_id   TEXT NOT NULL,
    at       BIGINT NOT NULL,
    detail   TEXT NOT NULL,
    PRIMARY KEY (project, category, topic, run_id)
);

-- What people have said about a lesson. Drafted rules are derived from failures.
CREATE TABLE lesson_notes (
    project        TEXT NOT NULL,
    category       TEXT NOT NULL,
    topic          TEXT NOT NULL,
    rule           TEXT NOT NULL,
    rule_at        BIGINT NOT NULL,
    dropped        BIGINT NOT NULL,
    impact         BIGINT NOT NULL, -- 0 for the category's own
    preventability BIGINT NOT NULL,
    PRIMARY KEY (project, category, topic)
);

CREATE TABLE slots (
    project TEXT NOT NULL,
    loop    TEXT NOT NULL,
    at      BIGINT NOT NULL,
    status  TEXT NOT NULL,
    reason  TEXT NOT NULL,
    run_id  TEXT NOT NULL,
    PRIMARY KEY (project, loop, at)
);
CREATE INDEX slots_by_time ON slots (at);

-- What a loop that starts itself remembers from one slot to the next.
CREATE TABLE loops (
    project TEXT NOT NULL,
    loop    TEXT NOT NULL,
    state   TEXT NOT NULL, -- JSON
    PRIMARY KEY (project, loop)
);

-- The runs that workers look after. Rows outlive their runs, so that an item
-- is not new again once its run has been pruned.
CREATE TABLE served (
    ref     TEXT PRIMARY KEY, -- the run's key_hash or, without a key, its id
    project TEXT NOT NULL,
    loop    TEXT NOT NULL,
    open    BIGINT NOT NULL,
    seen    BIGINT NOT NULL DEFAULT 0, -- the run's seq when its last stop was dealt with
    resume  TEXT NOT NULL DEFAULT ''   -- JSON, if someone has asked for it to go on
);
CREATE INDEX served_open ON served (project, loop) WHERE open = 1;

-- Where each worker keeps a shared project, which is the project of its runs.
CREATE TABLE checkouts (
    project TEXT NOT NULL,
    root    TEXT NOT NULL,
    PRIMARY KEY (project, root)
);
