"""Real Postfix, Dovecot and Exim, run from a scratch folder with the files in deploy/.

They listen on loopback or a socket, look up no names, and can deliver nowhere but the scratch folder.
"""

import imaplib
import os
import pwd
import re
import shutil
import smtplib
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.daemon import accepts, free_port, running, wait_for
from benchmarks.data import Unavailable
from benchmarks.harness import program

DEPLOY = Path(__file__).parents[3] / "deploy"
DOMAIN = "example.test"
# An existing group stands in for "mailmargin". The mailboxes' owner is not in it.
GROUP = "daemon"
PASSWORD = "synthetic"

_POSTFIX_SERVICES = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
error unix - - n - - error
retry unix - - n - - error
lmtp unix - - n - - lmtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""

_DOVECOT_BY_VERSION = {
    "2.3": """
mail_location = maildir:~/Maildir
disable_plaintext_auth = no
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/mail/%u allow_all_users=yes
}}
plugin {{
  sieve = ~/.dovecot.sieve
  sieve_extensions = +editheader
}}
""",
    "2.4": """
mail_driver = maildir
mail_path = ~/Maildir
auth_allow_cleartext = yes
passdb static {{
  password = {password}
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = {uid}
    gid = {gid}
    home = {root}/mail/%{{user}}
  }}
}}
sieve_script personal {{
  path = ~/sieve
  active_path = ~/.dovecot.sieve
}}
sieve_extensions {{
  editheader = yes
}}
""",
}


def needs_root():
    if os.geteuid() != 0:
        raise Unavailable("needs root, as Postfix and Exim do")


class Site(NamedTuple):
    """`root` stands for the machine's folders, and `port` for 783."""

    root: Path
    port: int

    def shipped(self, name):
        """A file of deploy/, changed only in where it looks for things."""
        text = (DEPLOY / name).read_text().replace("groups = mailmargin", f"groups = {GROUP}")
        text = text.replace("  mailmargin = yes", f"  {GROUP} = yes")
        text = re.sub(r"\b783\b", str(self.port), text)
        for real, ours in {"/etc/mailmargin": "etc", "/run/mailmargin": "run", "/var/spool/postfix": "spool"}.items():
            text = text.replace(real, str(self.root / ours))
        return text


@contextmanager
def installed(port):
    """A site with deploy/ installed as the postmaster's guide says."""
    with tempfile.TemporaryDirectory(prefix="site") as name:  # Short, for sockets' sake, and open to other users.
        site = Site(Path(name), port)
        site.root.chmod(0o755)
        for folder in ("etc/bin", "etc/sieve", "run", "spool", "mail"):
            (site.root / folder).mkdir(parents=True)
        (site.root / "etc/spamc.conf").write_text(site.shipped("spamc.conf"))
        for source in (DEPLOY / "dovecot").glob("*/*"):
            target = site.root / "etc" / source.parent.name / source.name
            target.write_text(site.shipped(source))
            shutil.copymode(source, target)
        yield site


@contextmanager
def postfix(site):
    """Yields two SMTP ports. The second passes mail through the milter, and then holds it in the queue."""
    root, ports = site.root, (free_port(), free_port())
    config = root / "postfix"
    config.mkdir()
    milter = [line.split(" = ") for line in site.shipped("postfix/milter.cf").splitlines() if line[0] != "#"]
    (config / "master.cf").write_text(
        f"127.0.0.1:{ports[0]} inet n - n - - smtpd\n127.0.0.1:{ports[1]} inet n - n - - smtpd\n"
        + "".join(f"  -o {{ {name} = {value} }}\n" for name, value in milter)
        + "  -o { smtpd_client_restrictions = check_client_access static:HOLD }\n"
        + _POSTFIX_SERVICES
    )
    (config / "main.cf").write_text(f"""
compatibility_level = 3.6
queue_directory = {root}/spool
data_directory = {root}/postfix-data
maillog_file = {root}/postfix.log
maillog_file_prefixes = {root}
myhostname = mail.{DOMAIN}
mydestination =
mynetworks = 127.0.0.1/32
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
default_transport = error:only local delivery
relay_transport = error:only local delivery
alias_maps =
local_recipient_maps =
virtual_mailbox_domains = {DOMAIN}
virtual_alias_maps = inline:{{ {{sales@{DOMAIN} = aliased@{DOMAIN}}} }}
recipient_delimiter = +
{site.shipped("postfix/main.cf")}
""")
    for file in config.iterdir():
        os.utime(file, (0, 0))  # Postfix waits for a file that has only just been written.
    subprocess.run([program("postfix"), "-c", config, "post-install", "create-missing"], check=True)
    daemons = subprocess.check_output([program("postconf"), "-c", config, "-h", "daemon_directory"], text=True)
    with running([Path(daemons.strip(), "master"), "-c", config, "-d"], start_new_session=True):
        wait_for(lambda: accepts(("127.0.0.1", ports[1])), "Postfix")
        yield ports


@contextmanager
def dovecot(site):
    """Yields the IMAP port. The shipped configuration is the one for the version installed."""
    root, port, owner = site.root, free_port(), pwd.getpwnam("nobody")
    shutil.chown(root / "mail", owner.pw_uid, owner.pw_gid)
    release = re.match(r"\d+\.\d+\.\d+", subprocess.check_output([program("dovecot"), "--version"], text=True))[0]
    version = release.rpartition(".")[0]
    (root / "sendmail").write_text(f"#!/bin/sh -p\ncat >>{root}/mail/sent-by-sieve\n")
    (root / "sendmail").chmod(0o755)
    config = root / "dovecot.conf"
    config.write_text(
        (f"dovecot_config_version = {release}\ndovecot_storage_version = {release}\n" if version != "2.3" else "")
        + f"""
base_dir = {root}/dovecot
state_dir = {root}/dovecot-state
log_path = {root}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
hostname = mail.{DOMAIN}
postmaster_address = postmaster@{DOMAIN}
ssl = no
sendmail_path = {root}/sendmail
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Rundablage {{
    auto = create
    special_use = \\Trash
  }}
}}
"""
        + _DOVECOT_BY_VERSION[version].format(root=root, password=PASSWORD, uid=owner.pw_uid, gid=owner.pw_gid)
        + site.shipped(f"dovecot/mailmargin-{version}.conf")
    )
    with running([program("dovecot"), "-F", "-c", config], env=os.environ | {"DOVECOT_HOSTDOMAIN": f"mail.{DOMAIN}"}):
        wait_for(lambda: accepts(("127.0.0.1", port)), "Dovecot")
        subprocess.run([program("sievec"), "-c", config, root / "etc/sieve"], check=True)
        yield port
    assert "Panic" not in (root / "dovecot.log").read_text()


@contextmanager
def spamass_milter(site):
    """Runs the command that postfix/milter.cf gives."""
    command = re.search(r"spamass-milter (-p .*)", site.shipped("postfix/milter.cf"))[1].split()
    path = Path(command[1])
    path.parent.mkdir(exist_ok=True)
    shutil.chown(path.parent, "postfix")
    with running([program("spamass-milter"), *command], user="postfix") as milter:
        wait_for(path.exists, "spamass-milter")
        try:
            yield
        finally:
            milter.kill()  # It takes five seconds to notice SIGTERM.


def send(port, recipient, message):
    """Returns the message's name in the queue."""
    with smtplib.SMTP("127.0.0.1", port, local_hostname=f"client.{DOMAIN}", timeout=60) as smtp:
        smtp.ehlo()
        smtp.mail(f"sender@{DOMAIN}")
        smtp.rcpt(recipient)
        code, reply = smtp.data(re.sub(rb"\r?\n", b"\r\n", message))
    assert code == 250, reply
    return reply.split()[-1].decode()


def send_by_lmtp(site, recipient, message):
    """Postfix mends a broken header. This gives Dovecot the message as it is."""
    with smtplib.LMTP(str(site.root / "spool/private/dovecot-lmtp"), local_hostname=f"client.{DOMAIN}") as lmtp:
        lmtp.sendmail(f"sender@{DOMAIN}", [recipient], re.sub(rb"\r?\n", b"\r\n", message))


def held_header(root, name):
    return subprocess.check_output(
        [program("postcat"), "-c", root / "postfix", "-h", root / "spool/hold" / name], text=True
    )


class Mailbox:
    """One user's mail, through IMAP."""

    def __init__(self, port, user):
        self.user = user
        self.imap = imaplib.IMAP4("127.0.0.1", port, timeout=60)
        self.imap.login(user, PASSWORD)

    def uids(self, folder):
        self.imap.select(f'"{folder}"')
        return self.imap.uid("SEARCH", "ALL")[1][0].decode().split()

    def receive(self, port, message, address=None, folders=("INBOX", "Junk")):
        """Send a message, and return the folder in which it arrives, and what arrives."""
        before = {folder: len(self.uids(folder)) for folder in folders}
        send(port, address or self.user, message)
        (folder,) = wait_for(lambda: [name for name in before if len(self.uids(name)) > before[name]], "delivery", 30)
        return folder, self.imap.uid("FETCH", self.uids(folder)[-1], "(BODY.PEEK[])")[1][0][1]

    def append(self, folder, message, flags=None):
        assert self.imap.append(f'"{folder}"', flags, None, message)[0] == "OK"

    def flag(self, folder, change, flags):
        assert self.imap.uid("STORE", self.uids(folder)[-1], change, f"({flags})")[0] == "OK"

    def drag(self, source, target):
        self.imap.create(f'"{target}"')
        assert self.imap.uid("MOVE", self.uids(source)[-1], f'"{target}"')[0] == "OK"


def through_exim(site, message, recipients=(f"ann@{DOMAIN}",), edit=lambda configuration: configuration):
    """Hold an SMTP session with Exim on its standard input. Returns the header that it accepted and queued."""
    spool = Path(tempfile.mkdtemp(dir=site.root))
    shutil.chown(spool, "nobody")
    config = site.root / "exim.conf"
    configuration = f"""
primary_hostname = mail.{DOMAIN}
exim_user = nobody
exim_group = nogroup
spool_directory = {spool}
log_file_path = {spool}/%s.log
keep_environment =
queue_only = true
acl_smtp_mail = check_mail
acl_smtp_rcpt = accept
acl_smtp_dkim = check_dkim
acl_smtp_data = check_data
{site.shipped("exim/main.conf")}
begin acl
check_mail:
{site.shipped("exim/acl_mail.conf")}
accept
check_dkim:
{site.shipped("exim/acl_dkim.conf")}
accept
check_data:
{site.shipped("exim/acl_data.conf")}
accept
"""
    config.write_text(edit(configuration))
    envelope = "".join(f"RCPT TO:<{recipient}>\n" for recipient in recipients)
    dialogue = f"HELO client.{DOMAIN}\nMAIL FROM:<sender@{DOMAIN}>\n{envelope}DATA\n".encode()
    session = re.sub(rb"\r?\n", b"\r\n", dialogue + re.sub(rb"(?m)^\.", b"..", message) + b".\nQUIT\n")
    replies = subprocess.run([program("exim4"), "-C", config, "-bs"], input=session, capture_output=True, timeout=60)
    assert b"250 OK id=" in replies.stdout, replies
    (queued,) = spool.glob("input/*-H")
    # Each header follows its length and a flag. A star marks one that was removed.
    return "\n".join(re.findall(r"(?m)^\d{3,}[^*\d] (.*)$", queued.read_text()))
