ALTER TABLE folders ADD COLUMN worktree TEXT;
