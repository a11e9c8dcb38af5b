from support.guarded_restores import start, step  # noqa: F401
