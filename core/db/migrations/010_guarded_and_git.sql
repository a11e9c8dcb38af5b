ALTER TABLE checkpoints ADD COLUMN guard_mark INTEGER;
ALTER TABLE checkpoints ADD COLUMN losses TEXT NOT NULL DEFAULT '[]';
ALTER TABLE checkpoints ADD COLUMN git_state TEXT;
ALTER TABLE checkpoints ADD COLUMN git_branch TEXT;
ALTER TABLE checkpoints ADD COLUMN git_events TEXT NOT NULL DEFAULT '[]';
ALTER TABLE checkpoints ADD COLUMN git_changes TEXT;
ALTER TABLE operations ADD COLUMN git_changes TEXT;
ALTER TABLE operations ADD COLUMN guard_marks TEXT;
ALTER TABLE operations ADD COLUMN guarded_paths TEXT NOT NULL DEFAULT '[]';
