-- What turntree knows of agents that run in a terminal. None of it leaves the machine.

-- A row counts only while its conversation's process lives.
CREATE TABLE conversation_activity (
    id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    boot TEXT,
    waits_for TEXT,
    waiting_since TEXT,
    subagents_at_work INTEGER NOT NULL
);
ALTER TABLE dispatches ADD COLUMN waiting_since TEXT;

-- The flags of a session's latest launch by the user, without any that may hold a secret.
CREATE TABLE launches (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    folder TEXT NOT NULL,
    root TEXT NOT NULL,
    flags TEXT NOT NULL
);

CREATE TABLE restored_conversations (
    id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    seen TEXT NOT NULL,
    target_at TEXT NOT NULL,
    unrestored TEXT NOT NULL,
    git_unrestored INTEGER NOT NULL
);

CREATE TABLE told_conversations (
    id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    changes_until TEXT NOT NULL,
    replaced_by TEXT
);
