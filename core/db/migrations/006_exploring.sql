ALTER TABLE folders ADD COLUMN origin TEXT;

-- Which messages hold each run of three characters. It keeps neither their text nor their order.
CREATE VIRTUAL TABLE search_index USING fts5 (
    text, content = '', tokenize = 'trigram', detail = none, columnsize = 0
);

-- Storing a message costs the index nothing: the daemon catches up when it is quiet, and a search
-- reads those after `reached` directly. `stale` says that deleted entries have yet to be erased.
CREATE TABLE search_progress (reached INTEGER NOT NULL, stale INTEGER NOT NULL);
INSERT INTO search_progress VALUES (0, 0);

CREATE TRIGGER unindex_message AFTER DELETE ON messages
WHEN old.seq <= (SELECT reached FROM search_progress) BEGIN
    INSERT INTO search_index (search_index, rowid, text)
        SELECT 'delete', old.seq, old.text WHERE old.role IN ('prompt', 'reply', 'call');
    -- The highest numbers are given out again.
    UPDATE search_progress
        SET stale = 1, reached = min(reached, (SELECT coalesce(max(seq), 0) FROM messages));
END;

CREATE TRIGGER reindex_message AFTER UPDATE OF text ON messages
WHEN old.seq <= (SELECT reached FROM search_progress)
    AND old.role IN ('prompt', 'reply', 'call') AND old.text != new.text BEGIN
    INSERT INTO search_index (search_index, rowid, text) VALUES ('delete', old.seq, old.text);
    INSERT INTO search_index (rowid, text) VALUES (new.seq, new.text);
END;

CREATE INDEX checkpoints_by_position ON checkpoints (conversation, position);
