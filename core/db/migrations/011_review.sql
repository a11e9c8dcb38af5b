ALTER TABLE checkpoints ADD COLUMN to_review INTEGER NOT NULL DEFAULT 0;
ALTER TABLE branches ADD COLUMN alias TEXT;
ALTER TABLE branches ADD COLUMN named_after TEXT;

CREATE TABLE acceptances (
    id TEXT PRIMARY KEY,
    decision TEXT NOT NULL,
    folder TEXT NOT NULL,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    lines TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX acceptances_by_folder ON acceptances (folder);
CREATE INDEX acceptances_by_session ON acceptances (session);
CREATE INDEX acceptances_by_decision ON acceptances (decision);

ALTER TABLE operations ADD COLUMN rejected TEXT NOT NULL DEFAULT '[]';

CREATE TABLE rejections (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    summary TEXT NOT NULL,
    hunks TEXT NOT NULL,
    state TEXT NOT NULL,
    changed_at TEXT NOT NULL,
    failure TEXT
);

CREATE TABLE waiting_prompts (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text TEXT NOT NULL,
    created_at TEXT NOT NULL,
    run TEXT
);
CREATE INDEX waiting_prompts_by_session ON waiting_prompts (session);
CREATE INDEX waiting_prompts_by_run ON waiting_prompts (run);

-- The checkpoints that the timeline gives more or fewer rows than one, or never folds.
CREATE INDEX unusual_checkpoints ON checkpoints (project)
WHERE (kind = 'safety' OR name IS NOT NULL OR pinned
       OR (kind = 'prompt' AND (base != snapshot OR (losses != '[]' OR git_events != '[]'))));

CREATE TABLE comments (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at TEXT NOT NULL,
    path TEXT NOT NULL,
    line INTEGER,
    last_line INTEGER,
    digests TEXT NOT NULL,
    quote TEXT NOT NULL,
    private INTEGER NOT NULL,
    on_removed INTEGER NOT NULL,
    sent_in TEXT
);
CREATE INDEX comments_by_folder ON comments (folder);
