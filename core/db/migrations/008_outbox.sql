-- Runs whose latest context the server lacks. `revision` rises with each change to the run.
CREATE TABLE outbox (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    revision INTEGER NOT NULL DEFAULT 0,
    rejected INTEGER NOT NULL DEFAULT 0,
    error TEXT
);
