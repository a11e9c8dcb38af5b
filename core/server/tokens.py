"""Bearer tokens. Each is 256 random bits, so a plain hash is enough to keep it unreadable."""

import hashlib
import re
import secrets

import sqlalchemy as sql
from msgspec import Struct
from msgspec.structs import asdict

from ..model.errors import NotFoundError, RefusedError
from ..model.records import new_id, now
from ..text import one_line
from .database import Database, tokens

PREFIX = "turntree_"


class Token(Struct, frozen=True, kw_only=True):
    id: str
    account: str
    label: str
    created_at: str
    revoked_at: str | None = None


def create_token(database: Database, account: str, label: str = "") -> tuple[Token, str]:
    """The record, and the token itself, which cannot be read again."""
    if not re.fullmatch(r"[\w.@+-]{1,100}", account):
        raise RefusedError("An account's name is up to 100 letters, digits and . @ + - _ signs.")
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token(id=new_id(), account=account, label=one_line(label), created_at=now())
    with database.writing() as connection:
        connection.execute(tokens.insert().values(hash=_hash(secret), **asdict(token)))
    return token, secret


def list_tokens(database: Database) -> list[Token]:
    query = sql.select(*tokens.c[Token.__struct_fields__]).order_by(tokens.c.created_at)
    with database.reading() as connection:
        return [Token(**row) for row in connection.execute(query).mappings()]


def revoke_token(database: Database, name: str) -> Token:
    """Revoke the token that `name` gives: a unique prefix of its id, or the token itself."""
    with database.writing() as connection:
        rows = connection.execute(sql.select(tokens.c.id, tokens.c.hash))
        found = [id for id, hash in rows if (name and id.startswith(name)) or hash == _hash(name)]
        if len(found) != 1:
            cause = "More than one token matches." if found else "There is no such token."
            raise NotFoundError(cause, "`turntree token list` gives their ids.")
        live = tokens.update().where(tokens.c.id == found[0], tokens.c.revoked_at.is_(None))
        connection.execute(live.values(revoked_at=now()))
    return next(token for token in list_tokens(database) if token.id == found[0])


def account_of(database: Database, secret: str) -> str | None:
    live = (tokens.c.hash == _hash(secret)) & tokens.c.revoked_at.is_(None)
    with database.reading() as connection:
        account: str | None = connection.scalar(sql.select(tokens.c.account).where(live))
    return account


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
