"""Comments as they are stored. `review.Comment` is one placed in the files as they are now."""

from msgspec import Struct


class StoredComment(Struct, frozen=True, kw_only=True):
    id: str
    folder: str
    text: str
    created_at: str
    path: str
    line: int | None
    last_line: int | None
    """`path`, `line` and `last_line` are as they were when it was written."""
    digests: str
    """A digest of each line that the file had then. Thinning cannot take them, unlike its text."""
    quote: str = ""
    private: bool = False
    """Whether the file was private, and so is never quoted."""
    on_removed: bool = False
    """Whether `quote` holds lines that had been removed next to `line`."""
    sent_in: str | None = None
    """The id of a run or of a waiting prompt. If neither exists, it is unsent."""
