CREATE INDEX messages_by_run ON messages (run) WHERE role = 'call';
CREATE INDEX runs_by_task ON runs (task);

-- `data` is JSON, compressed with zstd once archived. It takes in the messages and checkpoints up
-- to the two sequence numbers, and a reader adds what has come since.
CREATE TABLE run_records (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    session TEXT NOT NULL,
    message_seq INTEGER NOT NULL,
    checkpoint_seq INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX unarchived_run_records ON run_records (session) WHERE NOT archived;

-- The aggregate of a session's runs as far as `run`, as JSON.
CREATE TABLE context_caches (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE INDEX context_caches_by_run ON context_caches (run);

-- What was measured at a periodic checkpoint, as compressed JSON. It outlives the checkpoint.
CREATE TABLE progress_records (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    at TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (session, number)
);

-- The `turntree watch` process of a session that is being watched.
CREATE TABLE watches (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    pid INTEGER NOT NULL,
    pid_started REAL NOT NULL
);

-- A program's own state and metadata, as compressed JSON. `size` is that of the JSON.
CREATE TABLE state_records (
    checkpoint TEXT PRIMARY KEY REFERENCES checkpoints (id) ON DELETE CASCADE,
    size INTEGER NOT NULL,
    data BLOB NOT NULL
);
