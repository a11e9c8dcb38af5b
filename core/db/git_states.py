"""The saved states of git that a project's records name."""

from .reader import Reader


def named_states(reader: Reader, project: str) -> set[str]:
    """With the stored changes, which are kept in the same way."""
    sql = """SELECT git_state FROM checkpoints WHERE project = ?1 UNION
             SELECT git_changes FROM checkpoints WHERE project = ?1 UNION
             SELECT git_changes FROM operations
             WHERE folder IN (SELECT id FROM folders WHERE project = ?1)"""
    return {id for (ids,) in reader.rows(sql, project) if ids for id in ids.split()}
