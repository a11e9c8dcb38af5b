from support.repositories import identity, repository  # noqa: F401
