-- The transcripts that `import` has read, as they then were. A row outlives its session, so that
-- a deleted session does not come back. `size` is -1 until the file has been read to its end.
CREATE TABLE imports (
    path TEXT PRIMARY KEY,
    conversation TEXT,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL
);
CREATE INDEX imports_by_conversation ON imports (conversation);

CREATE INDEX unpriced_calls ON model_calls (model) WHERE cost_usd IS NULL AND NOT estimated;

-- The version of genai-prices that last failed to price the calls that have no cost.
CREATE TABLE price_table (version TEXT NOT NULL);
INSERT INTO price_table VALUES ('');
