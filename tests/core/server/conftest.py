from contextlib import closing

import pytest

from support.context_server import running_postgres
from turntree.core.server.database import Database
from turntree.core.server.tokens import create_token


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def location(request, sandbox):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")()
    return str(sandbox / "server.db")


@pytest.fixture
def database(location):
    with closing(Database(location)) as opened:
        yield opened


@pytest.fixture
def token(database):
    return create_token(database, "team")[1]
