"""A private OpenLDAP from the distribution's package, and an SMTP server. Both are on loopback, with TLS."""

import email
import email.policy
import itertools
import logging
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import ldap3
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from ldap3.utils.dn import escape_rdn

ROOT = "dc=example,dc=org"
PASSWORD = "a pässword for tests"
MAIL_PASSWORD = "a password for mail"

# Like Active Directory, it gives a reader 1,000 entries at most unless they are fetched in pages. The three attributes
# have Active Directory's names.
_CONFIG = """\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
attributetype ( 1.2.840.113556.1.4.8 NAME 'userAccountControl' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27 )
attributetype ( 1.2.840.113556.1.4.159 NAME 'accountExpires' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27 )
attributetype ( 1.2.840.113556.1.4.2 NAME 'objectGUID' SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 )
modulepath /usr/lib/ldap
moduleload back_mdb
pidfile {folder}/pid
TLSCertificateFile {certificate}
TLSCertificateKeyFile {key}
allow bind_anon_dn
database mdb
maxsize 268435456
dbnosync
directory {folder}
suffix "{root}"
rootdn "cn=admin,{root}"
rootpw secret
index objectClass,uid,member eq
limits dn.exact="cn=limited,{root}" size=2
limits users size.soft=1000 size.hard=1000 size.pr=1000 size.prtotal=unlimited
access to attrs=userPassword by anonymous auth by * none
access to * by users read by * none
"""


def make_certificate(folder):
    """Its own authority, for the name localhost alone. The key lies beside it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem, path = serialization.Encoding.PEM, folder / "server.pem"
    path.write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.with_suffix(".key").write_bytes(private)
    return path


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Ldap:
    def __init__(self, port, tls_port, certificate):
        self.port, self.tls_port, self.certificate = port, tls_port, certificate
        server = ldap3.Server("127.0.0.1", port, get_info=ldap3.NONE)
        self.admin = ldap3.Connection(server, f"cn=admin,{ROOT}", "secret", auto_bind=True, raise_exceptions=True)
        self.admin.add(ROOT, ["dcObject", "organization"], {"o": "Example", "dc": "example"})
        for name in ("reader", "limited"):
            self.admin.add(f"cn={name},{ROOT}", "person", {"sn": name, "userPassword": PASSWORD})
        self._branches = itertools.count()

    def branch(self):
        base = f"ou=site{next(self._branches)},{ROOT}"
        self.admin.add(base, "organizationalUnit")
        return Branch(self, base)


class Branch:
    def __init__(self, server, base):
        self.server, self.admin, self.base = server, server.admin, base

    def settings(self, **changes):
        usual = {
            "url": f"ldap://localhost:{self.server.port}",
            "base": self.base,
            "username": f"cn=reader,{ROOT}",
            "password": PASSWORD,
            "ca_file": self.server.certificate,
        }
        return "\n[directory]\n" + "".join(f"{key} = '{value}'\n" for key, value in (usual | changes).items() if value)

    def dn(self, uid):
        return f"uid={escape_rdn(uid)},{self.base}"

    def add(self, uid, name, **attributes):
        self.admin.add(self.dn(uid), ["inetOrgPerson", "extensibleObject"], {"cn": name, "sn": name, **attributes})

    def set(self, uid, **attributes):
        changes = {key: [(ldap3.MODIFY_REPLACE, [value] if value else [])] for key, value in attributes.items()}
        self.admin.modify(self.dn(uid), changes)

    def remove(self, *uids):
        for uid in uids:
            self.admin.delete(self.dn(uid))

    def group(self, name, *members):
        """Its DN. A member is a uid or a DN."""
        dn = f"cn={escape_rdn(name)},{self.base}"
        self.admin.add(dn, "groupOfNames", {"member": [each if "=" in each else self.dn(each) for each in members]})
        return dn


@contextmanager
def running_ldap(certificate):
    if not (slapd := shutil.which("slapd") or shutil.which("slapd", path="/usr/sbin")):
        pytest.skip("needs OpenLDAP's server: apt-get install slapd")
    port, tls_port = free_ports(2)
    with tempfile.TemporaryDirectory(prefix="voicelatch-ldap-") as folder:
        # Ubuntu's AppArmor profile keeps the program at its usual path to the system's own folders.
        program, config = shutil.copy(slapd, folder), Path(folder, "slapd.conf")
        key = certificate.with_suffix(".key")
        config.write_text(_CONFIG.format(folder=folder, certificate=certificate, key=key, root=ROOT))
        command = [program, "-d", "0", "-f", config, "-h", f"ldap://127.0.0.1:{port} ldaps://127.0.0.1:{tls_port}"]
        with subprocess.Popen(command) as process:
            try:
                while not _listens(port):
                    assert process.poll() is None, "slapd did not start"
                    time.sleep(0.02)
                yield Ldap(port, tls_port, certificate)
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Smtp:
    """Takes mail only over TLS and after a sign-in. `replies` has what it says to some addresses instead."""

    def __init__(self, port, certificate):
        self.port, self.certificate = port, certificate
        self.received, self.replies = [], {}

    def settings(self, **changes):
        usual = {
            "host": "localhost",
            "port": self.port,
            "sender": "it@example.org",
            "username": "voicelatch",
            "password": MAIL_PASSWORD,
            "ca_file": self.certificate,
        }
        return "\n[mail]\n" + "".join(f"{key} = '{value}'\n" for key, value in (usual | changes).items() if value)

    def to(self, address):
        mails = (content for recipients, content in self.received if address in recipients)
        return [email.message_from_bytes(content, policy=email.policy.default) for content in mails]

    def code_for(self, address):
        return re.search(r"\d{3} \d{3} \d{3}", self.to(address)[-1].get_content())[0].replace(" ", "")

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos += [address] * (address not in self.replies)
        return self.replies.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.received.append((envelope.rcpt_tos, envelope.content))
        return "250 OK"


@contextmanager
def running_smtp(certificate, *, starttls=True):
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # It warns of its own code at each sign-in.
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    smtp = Smtp(*free_ports(1), certificate)

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == MAIL_PASSWORD.encode(), handled=False)

    tls = {"tls_context": context, "require_starttls": True, "auth_required": True}
    options = tls if starttls else {"ssl_context": context, "auth_require_tls": False}
    controller = Controller(
        smtp, "127.0.0.1", smtp.port, server_hostname="localhost", authenticator=check, ready_timeout=60, **options
    )
    controller.start()
    try:
        yield smtp
    finally:
        controller.stop()
