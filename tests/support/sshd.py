"""A real sshd on loopback, with keys of its own, for tests marked `slow`."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .waiting import wait_for

HOST = "turntree-test"


@dataclass
class Sshd:
    config: Path
    """For `ssh -F`. It knows the server as `HOST`."""
    pid: int

    def command(self, remote, *options):
        """Runs `remote`, a list of arguments, on the server."""
        return ["ssh", "-F", str(self.config), *options, HOST, shlex.join(map(str, remote))]


@contextmanager
def running_sshd(folder: Path, environment=None):
    """Logins get only `environment`, by default the test's own, and never the account's home."""
    program = shutil.which("sshd")
    assert program, "these tests need sshd: install openssh-server"
    folder.mkdir(parents=True, exist_ok=True)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {k: v for k, v in (environment or os.environ).items() if k != "TERM"}
    assignments = shlex.join(f"{name}={value}" for name, value in variables.items())
    login = folder / "login"
    login.write_text(
        f"cd {shlex.quote(variables['HOME'])}\n"
        f'exec env -i TERM="$TERM" {assignments} /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
        "StrictModes no\nUsePAM no\nPermitUserRC no\nDisableForwarding yes\n"
        f"SetEnv HOME={variables['HOME']}\nForceCommand exec /bin/sh {login}\n"
    )
    (folder / "known_hosts").write_text(f"{HOST} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"Host {HOST}\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
        f"HostKeyAlias {HOST}\nUserKnownHostsFile {folder}/known_hosts\nLogLevel ERROR\n"
    )
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", mode=0o755, exist_ok=True)  # sshd's empty jail
    log = folder / "log"
    log.touch()
    server = subprocess.Popen(
        [os.path.realpath(program), "-D", "-f", folder / "sshd_config", "-E", log]
    )
    try:
        wait_for(lambda: "listening" in log.read_text() or server.poll() is not None, "sshd")
        assert server.poll() is None, log.read_text()
        yield Sshd(folder / "config", server.pid)
    finally:
        server.terminate()
        server.wait()
