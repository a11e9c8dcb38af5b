ALTER TABLE checkpoints ADD COLUMN folded INTEGER NOT NULL DEFAULT 0;

-- What thinning has taken from a project so far. `erasing` is set from the moment that something
-- is deleted for good until its bytes have left the disk, so that the next daemon can finish.
CREATE TABLE cleanups (
    project TEXT PRIMARY KEY,
    thinned INTEGER NOT NULL DEFAULT 0,
    thinned_at TEXT,
    erasing INTEGER NOT NULL DEFAULT 0,
    erased_at TEXT
);

-- Paths that were purged from a project, and are not recorded until they are included again.
CREATE TABLE purges (
    project TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (project, path)
);
