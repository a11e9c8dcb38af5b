ALTER TABLE folders ADD COLUMN worktree TEXT;
CREATE INDEX checkpoints_by_visit ON checkpoints (session, project);

-- Until now each worktree was a project of its own. The daemon looks for those among these
-- folders, and moves them into their repository's project.
CREATE TABLE possible_worktrees (folder TEXT PRIMARY KEY);
INSERT INTO possible_worktrees SELECT id FROM folders WHERE origin IS NULL;
