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
