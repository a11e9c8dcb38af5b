-- A transcript's bytes, as the agent wrote them. `file` is '' for the main file.
CREATE TABLE chunks (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    file TEXT NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (conversation, file, start)
);

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id TEXT NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    start INTEGER NOT NULL,
    "end" INTEGER NOT NULL,
    at TEXT,
    turn TEXT,
    call TEXT,
    tool TEXT,
    arguments TEXT,
    failed INTEGER NOT NULL,
    subagent TEXT,
    follows INTEGER,
    run TEXT,
    UNIQUE (id, conversation)
);
CREATE INDEX messages_by_position ON messages (conversation, subagent, start);

CREATE TABLE model_calls (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run TEXT,
    model TEXT NOT NULL,
    at TEXT,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost_usd REAL,
    estimated INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX model_calls_by_session ON model_calls (session, run);
