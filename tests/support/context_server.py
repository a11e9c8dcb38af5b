"""A real context server on loopback, and a throwaway PostgreSQL cluster for it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager
from glob import glob
from http.client import HTTPConnection
from pathlib import Path

from .waiting import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_programs():
    """The folder with `initdb`, which Debian keeps off PATH. None if there is none."""
    found = [*glob("/usr/lib/postgresql/*/bin/initdb"), shutil.which("initdb")]
    return Path(found[0]).resolve().parent if found[0] else None


@contextmanager
def running_postgres():
    """Gives a function that makes an empty database, and returns its URL. Its `folder` holds the
    server's `data`."""
    import psycopg

    programs, port = postgres_programs(), free_port()
    assert programs, "these tests need PostgreSQL: install the package postgresql"
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as folder:
        options = {"cwd": folder, "env": {"LANG": "C.UTF-8"}}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        setup = [programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync"]
        subprocess.run(setup, check=True, stdout=subprocess.DEVNULL, **options)
        log = Path(folder, "log")
        with log.open("w") as file:
            address = ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
            server = subprocess.Popen(
                [programs / "postgres", "-D", "data", *address], stderr=file, **options
            )

        def new_database():
            name, cluster = f"test_{os.urandom(4).hex()}", f"postgresql://test@127.0.0.1:{port}"
            with psycopg.connect(f"{cluster}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{cluster}/{name}"

        new_database.folder = Path(folder)
        try:
            wait_for(lambda: "ready to accept" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield new_database
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()


class Caller:
    def __init__(self, port, token=None):
        self.port, self.token = port, token

    def request(self, method, path, body=None):
        """The status, and the answer as JSON where it is that."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            data = response.read()
        is_json = "json" in response.getheader("Content-Type")
        return response.status, json.loads(data) if is_json else data.decode()

    def post(self, deployment, **run):
        return self.request("POST", f"/api/deployments/{deployment}/context", json.dumps(run))

    def get(self, deployment, query=""):
        status, answer = self.request("GET", f"/api/deployments/{deployment}/context{query}")
        assert status == 200, answer
        return answer


@contextmanager
def serving_here(database, port=0, allow_anonymous=False, largest_body=100_000):
    """The server on a thread of this process, which starts sooner. Gives its port."""
    import uvicorn

    from turntree.core.server.app import create_app
    from turntree.core.server.serving import listen

    app = create_app(database, allow_anonymous=allow_anonymous, largest_body=largest_body)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with listen("127.0.0.1", port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving(location, count=1):
    """`turntree serve` processes that start together on one database. Gives their ports."""
    command = ["turntree", "serve", "--port", "0", "--database", location, "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
    try:
        urls = [json.loads(process.stdout.readline())["url"] for process in processes]
        assert all(url.startswith("http://127.0.0.1:") for url in urls)
        yield [int(url.rpartition(":")[2]) for url in urls]
    finally:
        for process in processes:
            process.terminate()
            process.communicate()
