CREATE TABLE folders (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    root TEXT NOT NULL UNIQUE,
    inode INTEGER NOT NULL,
    head TEXT
);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    folder TEXT NOT NULL,
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    title TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    forked_from TEXT,
    conversation TEXT,
    pinned INTEGER NOT NULL,
    error TEXT
);
CREATE INDEX sessions_by_project ON sessions (project, updated_at);
CREATE INDEX sessions_by_folder ON sessions (folder, agent);
CREATE INDEX sessions_by_state ON sessions (state);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    task TEXT NOT NULL,
    state TEXT NOT NULL,
    prompt TEXT NOT NULL,
    created_at TEXT NOT NULL,
    started_at TEXT,
    ended_at TEXT,
    error TEXT
);
CREATE INDEX runs_by_session ON runs (session);

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    native_id TEXT NOT NULL,
    path TEXT,
    tip TEXT,
    pid INTEGER,
    pid_started REAL,
    background INTEGER NOT NULL,
    damaged INTEGER NOT NULL
);
CREATE INDEX conversations_by_native_id ON conversations (native_id);
CREATE INDEX conversations_by_session ON conversations (session);
CREATE INDEX open_conversations ON conversations (pid) WHERE pid IS NOT NULL;

CREATE TABLE checkpoints (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    folder TEXT NOT NULL,
    parent TEXT,
    session TEXT NOT NULL,
    branch TEXT NOT NULL,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    created_at TEXT NOT NULL,
    snapshot TEXT,
    base TEXT,
    git_head TEXT,
    run TEXT,
    conversation TEXT,
    position INTEGER,
    anchor TEXT,
    name TEXT,
    files_changed INTEGER NOT NULL,
    files_deleted INTEGER NOT NULL,
    lines_added INTEGER NOT NULL,
    lines_removed INTEGER NOT NULL,
    pinned INTEGER NOT NULL,
    inexact INTEGER NOT NULL,
    out_of_step INTEGER NOT NULL,
    compacted INTEGER NOT NULL,
    gap TEXT
);
CREATE INDEX checkpoints_by_project ON checkpoints (project);
CREATE INDEX checkpoints_by_session ON checkpoints (session);
CREATE INDEX checkpoints_by_parent ON checkpoints (parent);
CREATE INDEX checkpoints_by_branch ON checkpoints (project, branch);
CREATE INDEX checkpoints_by_run ON checkpoints (run);
CREATE INDEX checkpoints_by_conversation ON checkpoints (conversation);
CREATE INDEX unresolved_checkpoints ON checkpoints (conversation) WHERE anchor IS NOT NULL;

CREATE TABLE branches (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    parent TEXT,
    tip TEXT NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE changes (
    checkpoint TEXT NOT NULL REFERENCES checkpoints (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    status TEXT NOT NULL,
    author TEXT NOT NULL,
    uncertain INTEGER NOT NULL,
    PRIMARY KEY (checkpoint, path)
) WITHOUT ROWID;
CREATE INDEX changes_by_path ON changes (path);
CREATE INDEX changes_by_author ON changes (author, path);

CREATE TABLE adoptions (
    folder TEXT NOT NULL,
    path TEXT NOT NULL,
    seq INTEGER NOT NULL,
    snapshot TEXT NOT NULL,
    PRIMARY KEY (folder, path)
);

CREATE TABLE operations (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    created_at TEXT NOT NULL,
    safety TEXT NOT NULL,
    head TEXT NOT NULL,
    paths TEXT,
    moves_head INTEGER NOT NULL,
    moves_conversation INTEGER NOT NULL,
    created TEXT NOT NULL,
    conversation TEXT,
    reverses TEXT,
    done INTEGER NOT NULL,
    undone INTEGER NOT NULL
);
CREATE INDEX operations_by_folder ON operations (folder);

CREATE TABLE gaps (
    id TEXT PRIMARY KEY,
    folder TEXT,
    at TEXT NOT NULL,
    cause TEXT NOT NULL,
    checkpoint TEXT
);
CREATE INDEX gaps_by_folder ON gaps (folder, checkpoint);
