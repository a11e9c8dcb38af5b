-- How a run that turntree starts is to be run, and what came of it. Never its environment.
CREATE TABLE dispatches (
    id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    terms TEXT NOT NULL,
    fresh INTEGER NOT NULL,
    superseded INTEGER NOT NULL,
    waiting TEXT,
    pid INTEGER,
    pid_started REAL,
    response TEXT
);
CREATE INDEX dispatches_by_session ON dispatches (session);
CREATE INDEX waiting_dispatches ON dispatches (session) WHERE waiting IS NOT NULL;
CREATE INDEX unanswered_dispatches ON dispatches (id) WHERE response IS NULL AND pid IS NOT NULL;
