"""The context client behind a proxy and a private certificate authority, both on loopback."""

import json
import os
import select
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import httpx2
import pytest
import trustme

from support.context_server import free_port
from support.recording import run, settled_log
from support.waiting import wait_for
from turntree.core.api.access import access
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.network import NetworkSettings
from turntree.core.features.context.requests import StoreContexts
from turntree.core.features.sharing.context_client import ContextClient, ServerError
from turntree.core.features.sharing.transport import proxy_for
from turntree.core.model.config import Server
from turntree.core.protocol.client import daemon_pid


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body):
        data = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class Contexts(Quiet):
    def do_GET(self):
        self.answer([])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(body["request"])
        self.answer({"success": True})


class Proxy(Quiet):
    def do_GET(self):
        self.server.seen.append(self.path)
        self.answer([])

    def do_CONNECT(self):
        self.server.seen.append(self.headers["Proxy-Authorization"] or "anonymous")
        self.send_response(200)
        self.end_headers()
        self.relay(int(self.path.rpartition(":")[2]))

    def relay(self, port):
        with socket.create_connection(("127.0.0.1", port)) as onward:
            other = {onward: self.connection, self.connection: onward}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                other[source].sendall(data)


class Socks(Proxy):
    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])  # the ways to log in
        self.wfile.write(b"\5\0")
        port = int.from_bytes(self.rfile.read(10)[8:])
        self.server.seen.append(port)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        self.relay(port)


@contextmanager
def serving(handler, authority=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.seen, server.url = (
            [],
            f"http{'s' * bool(authority)}://127.0.0.1:{server.server_port}",
        )
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class Office:
    """A context server whose certificate only `bundle` vouches for, and a proxy."""

    def __init__(self, stack, folder):
        self.authority, self.bundle = trustme.CA(), folder / "authorities" / "office.pem"
        self.bundle.parent.mkdir()
        self.authority.cert_pem.write_to_path(self.bundle)
        self.server = stack.enter_context(serving(Contexts, self.authority))
        self.proxy = stack.enter_context(serving(Proxy))
        self.settings = {"HTTPS_PROXY": self.proxy.url, "SSL_CERT_FILE": str(self.bundle)}

    def ask(self, **env):
        return ContextClient(Server(self.server.url, "token"), env).runs("d")


@pytest.fixture
def office(sandbox, home):
    with ExitStack() as stack:
        made = Office(stack, sandbox)
        home.create()
        home.config.write_text(f'[server]\nurl = "{made.server.url}"\ntoken = "token"\n')
        yield made


@pytest.mark.parametrize(
    "name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]
)
def test_a_bundle_is_trusted(office, name):
    assert office.ask(**{name: str(office.bundle)}) == []


@pytest.mark.parametrize("name", ["SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"])
def test_a_folder_of_certificates_is_trusted(office, name):
    asking = ["openssl", "x509", "-hash", "-noout", "-in", office.bundle]
    office.bundle.rename(
        office.bundle.with_name(f"{subprocess.check_output(asking).decode()[:8]}.0")
    )
    assert office.ask(**{name: str(office.bundle.parent)}) == []


def test_an_unknown_authority_is_refused(office, sandbox):
    trustme.CA().cert_pem.write_to_path(sandbox / "other.pem")
    for env in ({}, {"SSL_CERT_FILE": str(sandbox / "other.pem")}):
        with pytest.raises(ServerError, match="certificate") as refusal:
            office.ask(**env)
        assert "SSL_CERT_FILE" in refusal.value.hint


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"SSL_CERT_FILE": "absent.pem"}, "SSL_CERT_FILE names absent.pem.*No such file"),
        ({"CURL_CA_BUNDLE": __file__}, "CURL_CA_BUNDLE names .*holds no certificate"),
        ({"HTTPS_PROXY": "ftp://me:hunter2@127.0.0.1"}, "HTTPS_PROXY or ALL_PROXY is not"),
        ({"HTTPS_PROXY": "me:hunter2@127.0.0.1:{}"}, r"proxy http://127.0.0.1:\d+, .*refused"),
        ({"ALL_PROXY": "socks5://me:hunter2@127.0.0.1:{}"}, "proxy socks5://.*refused"),
    ],
)
def test_a_bad_setting_is_named_and_its_password_is_not(office, env, cause):
    with pytest.raises(ServerError, match=cause) as refusal:
        office.ask(**{name: value.format(free_port()) for name, value in env.items()})
    assert "hunter2" not in refusal.value.message


def test_each_kind_of_proxy_is_used(office):
    trusting = {"SSL_CERT_FILE": str(office.bundle)}
    office.ask(https_proxy=office.proxy.url.replace("//", "//me:p%40ss@"), **trusting)
    office.ask(ALL_PROXY=office.proxy.url, **trusting)
    office.ask(HTTPS_PROXY=office.proxy.url, NO_PROXY="127.0.0.1", **trusting)
    plain = f"http://127.0.0.1:{free_port()}"
    ContextClient(Server(plain), {"HTTP_PROXY": office.proxy.url}).runs("d")
    login = f"Basic {b64encode(b'me:p@ss').decode()}"
    assert office.proxy.seen == [login, "anonymous", f"{plain}/api/deployments/d/runs"]
    with serving(Proxy, office.authority) as secure:
        office.ask(HTTPS_PROXY=secure.url, **trusting)
    assert secure.seen == ["anonymous"]
    with serving(Socks) as socks:
        office.ask(ALL_PROXY=socks.url.replace("http", "socks5"), **trusting)
    assert socks.seen == [office.server.server_port]


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("a.corp.invalid", "x, .corp.invalid", True),
        ("a.corp.invalid", "*.CORP.invalid", True),
        ("corp.invalid", "corp.invalid:443", True),
        ("corp.invalid", "corp.invalid:80", False),
        ("notcorp.invalid", "corp.invalid", False),
        ("127.0.0.2", "127.0.0.0/8", True),
        ("127.0.0.2", "127.0.0.1", False),
        ("[::1]", "localhost,::1", True),
        ("corp.invalid", "*", True),
    ],
)
def test_no_proxy(host, no_proxy, direct):
    env = {"HTTPS_PROXY": "127.0.0.1:9", "NO_PROXY": no_proxy}
    assert (proxy_for(httpx2.URL(f"https://{host}"), env) is None) == direct


def test_a_command_uses_its_own_settings(office, root):
    done = run("context", "zz", status=1, env=os.environ | office.settings)
    assert "here or on the context server" in done.stderr and office.proxy.seen


def test_the_daemon_sends_with_the_agents_settings_whoever_started_it(office, project, root, home):
    project.checkpoint()
    daemon = daemon_pid(home)
    login = {"HTTPS_PROXY": office.proxy.url.replace("//", "//me:hunter2@")}
    with mock.patch.dict(os.environ, office.settings | login):
        agent = ScriptedAgent(root, home)
    with agent, agent.turn("From the office"):
        agent.write("a.txt", "a")
    wait_for(lambda: "From the office" in office.server.seen)
    assert office.proxy.seen and daemon_pid(home) == daemon
    stored = [path.read_bytes() for path in home.path.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in data for data in stored)


def test_what_could_not_be_sent_goes_once_a_command_has_the_settings(office, project, agent):
    with agent.turn("From home"):
        agent.write("a.txt", "a")
    session = settled_log(project)[-1].session
    access(project).call(StoreContexts())
    wait_for(lambda: "certificate" in run("context", session, "--json").stdout)
    run("context", session, env=os.environ | office.settings)
    wait_for(lambda: "From home" in office.server.seen)
    assert office.proxy.seen


def test_a_client_without_settings_does_not_bypass_an_agents_proxy():
    known, proxied = NetworkSettings(), {"HTTPS_PROXY": "127.0.0.1:9"}
    known.note(proxied, "one")
    known.note({}, "other")
    known.note({})
    assert (known.to_try("one"), known.to_try("other")) == ([proxied], [{}, proxied])
