"""A real Dovecot on loopback, in a folder of its own, for root and for ordinary users."""

import grp
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from imapclient import IMAPClient

from benchmarks.harness import program

PASSWORD = "correct horse"

_CONFIGURATION = """\
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
listen = 127.0.0.1
protocols = imap
ssl_cert = <{root}/certificate.pem
ssl_key = <{root}/key.pem
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
default_internal_user = {internal_user}
default_internal_group = {internal_group}
default_login_user = {login_user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
mail_max_userip_connections = 100
passdb {{
  driver = static
  args = password=%{{env:TEST_PASSWORD}}
}}
import_environment = $import_environment TEST_PASSWORD
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
namespace inbox {{
  inbox = yes
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Dovecot:
    """Every login exists, with the password (or XOAUTH2 token) `PASSWORD` and an empty Inbox."""

    def __init__(self, root):
        self.root, self.port, self.tls_port = root, free_port(), free_port()
        self.certificate = root / "certificate.pem"
        self.owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())

    def new_login(self, *folders):
        """A fresh account that has `folders`."""
        login = uuid.uuid4().hex
        with self.client(login) as client:
            for folder in folders:
                client.create_folder(folder)
        return login

    def client(self, login):
        """The user's own mail client."""
        context = ssl.create_default_context(cafile=self.certificate)
        client = IMAPClient("127.0.0.1", self.tls_port, ssl_context=context, timeout=30)
        client.login(login, PASSWORD)
        return client

    def maildir(self, login):
        return self.root / "mail" / login / "Maildir"

    def fill(self, login, messages, folder="", flags="S"):
        """Write messages straight into a folder, which is far quicker than APPEND. Returns their files."""
        holder, batch = self.maildir(login) / (folder and f".{folder}") / "cur", uuid.uuid4().hex
        files = []
        for number, raw in enumerate(messages):
            files.append(holder / f"{1_700_000_000 + number}.{batch}:2,{flags}")
            files[-1].write_bytes(raw)
            os.chown(files[-1], self.owner.pw_uid, -1)
        return files


@contextmanager
def dovecot(extra=""):
    """Run a server. `extra` is more configuration, or a function that makes it from the `Dovecot`."""
    binary = program("dovecot")
    root = Path(tempfile.mkdtemp(prefix="dovecot-"))  # Short, for the sockets, and within the mail user's reach.
    mail = Path(tempfile.mkdtemp(prefix="dovecot-mail-", dir=_memory_folder()))
    try:
        (root / "mail").symlink_to(mail)
        server = Dovecot(root)
        _prepare(server, extra(server) if callable(extra) else extra)
        command = [binary, "-F", "-c", root / "dovecot.conf"]
        process = subprocess.Popen(command, env=os.environ | {"TEST_PASSWORD": PASSWORD}, start_new_session=True)
        try:
            _wait_until_listening(server, process)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # An orderly shutdown takes seconds.
            process.wait(30)
    finally:
        for folder in (root, mail):
            shutil.rmtree(folder, ignore_errors=True)


def _memory_folder():
    """Some disks take milliseconds to delete each file."""
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 1 << 30 else None


def _prepare(server, extra):
    root, owner, is_root = server.root, server.owner, os.getuid() == 0
    root.chmod(0o755)
    os.chown(root / "mail", owner.pw_uid, -1)
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", root / "key.pem", "-out", server.certificate]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    configuration = _CONFIGURATION.format(
        root=root,
        port=server.port,
        tls_port=server.tls_port,
        uid=owner.pw_uid,
        gid=owner.pw_gid,
        internal_user="dovecot" if is_root else owner.pw_name,
        internal_group="dovecot" if is_root else grp.getgrgid(owner.pw_gid).gr_name,
        login_user="dovenull" if is_root else owner.pw_name,
    )
    (root / "dovecot.conf").write_text(configuration + extra + "\n")


def _wait_until_listening(server, process):
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", server.tls_port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError("Dovecot did not start; its standard error says why.")
