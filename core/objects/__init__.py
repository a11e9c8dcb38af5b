"""The git object store: snapshots of files, their diffs and merges, and packing."""
