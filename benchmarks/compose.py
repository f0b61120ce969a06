"""docker-compose.yml without a Docker engine: each service in namespaces of its own, and calls through them.

    python -m benchmarks.compose [--sip-address 127.0.0.1]

Variables, addresses, networks, published ports, volumes and the health check come from `docker-compose config`; COPY,
ENV, USER and CMD from the Dockerfiles. FROM and RUN are stood in for by this machine's Python and PostgreSQL and by
the unpacked Asterisk. It needs root, iproute2, nftables and docker-compose, and changes nothing outside its namespaces.
"""

import argparse
import asyncio
import contextlib
import ipaddress
import json
import os
import re
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import yaml

from ivr.node.process import run_loop
from ivr.sandbox.caller import Caller
from ivr.sandbox.ear import shipped_ear
from ivr.sandbox.packages import unpacked_asterisk
from ivr.sandbox.telephone import SipAccount, Telephone
from ivr.settings import Address
from tests.calls.foreign import Administrator
from tests.calls.stage import command, until, voices
from tests.postgres import _programs

ROOT = Path(__file__).parents[1]
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
UNNAMED_SUBNET = "172.30.0.0/24"


def sh(script, *prefix):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


def configuration(folder, variables):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    asked = ["docker-compose", "--env-file", folder / ".env", "config"]
    return yaml.safe_load(subprocess.run(asked, cwd=ROOT, check=True, capture_output=True).stdout)


def wire(config):
    """Bridges, and ports published as Docker does without its userland proxy. Returns each service's hosts file."""
    sh("mkdir -p /run/netns; mount -t tmpfs none /run/netns; ip link set lo up; echo 1 > /proc/sys/net/ipv4/ip_forward")
    addresses, rules = {name: {} for name in config["services"]}, []
    for name in addresses:
        sh(f"ip netns add {name}; ip -n {name} link set lo up")
    for network, details in config["networks"].items():
        subnet = ipaddress.ip_network(details["ipam"]["config"][0]["subnet"] if "ipam" in details else UNNAMED_SUBNET)
        sh(f"ip link add {network} type bridge; ip address add {subnet[1]}/{subnet.prefixlen} dev {network}")
        sh(f"ip link set {network} up; echo 1 > /proc/sys/net/ipv4/conf/{network}/route_localnet")
        for index, (name, service) in enumerate(config["services"].items()):
            if network in service["networks"]:
                address = (service["networks"][network] or {}).get("ipv4_address", subnet[index + 2])
                link, addresses[name][network] = f"{network[:4]}-{name}"[:15], address
                sh(f"ip link add {link} type veth peer name {network} netns {name}")
                sh(f"ip link set {link} master {network} up; ip -n {name} link set {network} up")
                sh(f"ip -n {name} address add {address}/{subnet.prefixlen} dev {network}")
                if not details.get("internal"):
                    sh(f"ip -n {name} route add default via {subnet[1]}")
                    for port in service.get("ports", ()):
                        host, outer, inner, kind = re.fullmatch(r"(.+):(.+):(.+)/(\w+)", port).groups()
                        rules.append(f"ip daddr {host} {kind} dport {outer} dnat to {address}:{inner}")
    sh(
        f"nft 'table ip docker {{ chain out {{ type nat hook output priority -100; {'; '.join(rules)}; }}; "
        'chain after { type nat hook postrouting priority 100; ip saddr 127.0.0.0/8 oifname != "lo" masquerade; }; }\''
    )
    return {
        name: f"127.0.0.1 localhost\n{list(own.values())[-1]} {socket.gethostname()}\n"
        + "".join(f"{there[net]} {other}\n" for other, there in addresses.items() for net in own if net in there)
        for name, own in addresses.items()
    }


def _python_image():
    """With NUMBA_CACHE_DIR set, its compiled loops are used, for which the copied source must seem to be this one."""
    cache, packages = os.environ.get("NUMBA_CACHE_DIR"), sysconfig.get_path("purelib")
    variables = f"PYTHONPATH={ROOT if cache else '/usr/src/voicelatch'}:/usr/local/packages HF_HUB_OFFLINE=1"
    variables += " LD_LIBRARY_PATH=/usr/local/python/lib" + (" NUMBA_CACHE_DIR=/var/cache/numba" if cache else "")
    program = f'#!/bin/sh\n{variables} exec /usr/local/python/bin/python3 -P -m ivr "$@"\n'
    warm = f"cp -r {cache} /var/cache/numba; chown -R voicelatch /var/cache/numba" if cache else ""
    return f"""useradd --system --home-dir /var/lib/voicelatch voicelatch
        install -d -m 700 -o voicelatch /var/lib/voicelatch; mkdir /usr/local/python /usr/local/packages
        mount --bind {sys.base_prefix} /usr/local/python; mount --bind {packages} /usr/local/packages
        printf %s {shlex.quote(program)} > /usr/local/bin/voicelatch; chmod 755 /usr/local/bin/voicelatch
        {warm}"""


def stand_in(name):
    """What FROM and RUN would have made."""
    if name == "database":
        return f"ln -sf {_programs()}/* /usr/local/bin/; useradd -r database; chown database /var/lib/postgresql/data"
    if name == "voicelatch":
        return _python_image()
    installed = unpacked_asterisk()
    root = installed.data.parents[2]
    program = f'#!/bin/sh\nexec {shlex.join(installed.command).replace(str(root), "/usr/local/image")} "$@"\n'
    shown = [installed.modules.parent.relative_to(root), "usr/share/asterisk"]
    return f"""useradd -rU asterisk; mkdir /usr/local/image; mount --bind {root} /usr/local/image
        {"; ".join(f"mkdir -p /{path}; mount --bind {root}/{path} /{path}" for path in shown)}
        cp -r {root}/etc/asterisk/. /etc/asterisk; chown -R asterisk: /etc/asterisk
        install -d -o asterisk /var/lib/asterisk /var/log/asterisk /var/spool/asterisk /var/cache/asterisk /run/asterisk
        printf %s {shlex.quote(program)} > /usr/local/bin/asterisk; chmod 755 /usr/local/bin/asterisk"""


DATABASE = """cd /; export PGDATA=/var/lib/postgresql/data; echo "$POSTGRES_PASSWORD" > /var/tmp/password
initdb --no-sync -E UTF8 -U "$POSTGRES_USER" --pwfile /var/tmp/password -A scram-sha-256 > /dev/null
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres > /dev/null
echo "host all all all scram-sha-256" >> $PGDATA/pg_hba.conf; exec postgres -h '*' -k ''"""
"""What the official image's entry point does with these variables."""


class Container:
    def __init__(self, name, service, hosts, folder):
        self.name, self.folder, self.log = name, folder, folder / f"{name}.log"
        self.variables, self.user = {"PATH": PATH} | service.get("environment", {}), "root"
        self.build = ["mount -t tmpfs none /run"]
        for top in ("etc", "usr", "var"):
            layers = f"lowerdir=/{top},upperdir={folder}/{name}/{top},workdir={folder}/{name}/{top}-work"
            self.build.append(f"mkdir -p {folder}/{name}/{top} {folder}/{name}/{top}-work")
            self.build.append(f"mount -t overlay none -o {layers} /{top}")
        self.build.append(f"printf %s {shlex.quote(hosts)} > /etc/hosts; rm -f /etc/resolv.conf")
        for volume, path, _ in (each.split(":") for each in service.get("volumes", ())):
            self.build.append(f"mkdir -p {path} {folder}/volume-{volume}; mount --bind {folder}/volume-{volume} {path}")
        self.build.append(stand_in(name))
        if "build" in service:
            self._read((ROOT / service["build"]["dockerfile"]).read_text())
            if name == "voicelatch" and os.environ.get("NUMBA_CACHE_DIR"):
                self.build.append(f"mount --bind /usr/src/voicelatch {ROOT}")
        else:
            self.user, self.command = "database", ["sh", "-ec", DATABASE]

    def _read(self, dockerfile):
        context = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]
        for word, rest in re.findall(r"(?m)^(COPY|ENV|USER|CMD) (.*)$", dockerfile):
            if word == "COPY":
                *sources, target = rest.split()
                copied = f"--parents {' '.join(context)}" if sources == ["."] else " ".join(sources)
                self.build.append(f"mkdir -p {target}; (cd {ROOT}; cp -rp {copied} {target})")
            elif word == "ENV":
                self.variables |= dict(pair.split("=", 1) for pair in rest.split())
            elif word == "USER":
                self.user, self.variables["HOME"] = rest, f"/var/lib/{rest}"
            else:
                self.command = json.loads(rest)

    def _as_user(self, words):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        return [
            "setpriv",
            "--reuid",
            self.user,
            "--regid",
            self.user,
            "--clear-groups",
            "env",
            "-i",
            *variables,
            *words,
        ]

    async def start(self):
        script = "\n".join([*self.build, "cd /", f"exec {shlex.join(self._as_user(self.command))}"])
        with self.log.open("w") as log:
            self.process = await asyncio.create_subprocess_exec(
                "ip", "netns", "exec", self.name, "sh", "-ec", script, stdout=log, stderr=log
            )

    async def execute(self, *words):
        return await command("nsenter", "-t", self.process.pid, "-m", "-n", *self._as_user(words))

    async def stop(self):
        with contextlib.suppress(ProcessLookupError):
            self.process.terminate()
        print(f"{self.name} stopped on SIGTERM with status {await self.process.wait()}")
        if self.process.returncode or sys.exception():
            print(self.log.read_text()[-1500:])

    async def ready(self, *check):
        async with asyncio.timeout(600):
            while (await self.execute(*check))[0]:
                assert self.process.returncode is None, self.log.read_text()
                await asyncio.sleep(1)


async def measure(folder, sip_address):
    variables = {name: secrets.token_hex(16) for name in ("DATABASE_PASSWORD", "AMI_SECRET", "SIP_PASSWORD")}
    config = configuration(folder, variables | {"SIP_ADDRESS": sip_address})
    hosts = wire(config)
    sh(f"ip address replace {sip_address}/32 dev lo")
    running = {name: Container(name, service, hosts[name], folder) for name, service in config["services"].items()}
    database, service, pbx = (running[name] for name in ("database", "voicelatch", "asterisk"))
    async with contextlib.AsyncExitStack() as stack:
        for container in (database, pbx, service):
            await container.start()
            stack.push_async_callback(container.stop)
            if container is database:
                await database.ready(*config["services"]["database"]["healthcheck"]["test"][1:])
        await pbx.ready("grep", "-q", "Asterisk Ready", pbx.log)
        await service.ready("grep", "-q", "Ready for calls", service.log)
        await use(service, pbx, SipAccount(Address(sip_address, 5070), "1001", variables["SIP_PASSWORD"], sip_address))


async def use(service, pbx, account):
    """As docs/reference/deployment.md says to."""
    ear, owner = shipped_ear(), voices()[0]
    _, added = await service.execute("voicelatch", "user", "add", "Example Person")
    keys = {"number": re.search(r"\b\d{6}\b", added)[0], "code": re.search(r"\b\d{9}\b", added)[0]}
    for number in ("100", "200"):
        await Telephone(account, Caller(ear, owner, keys)).dial(number)
    print((await service.execute("voicelatch", "doctor"))[1])

    async with Administrator("http://127.0.0.1:8080") as console:
        await console.sign_up(service.log.read_text())
        await console.fill_in("/access-points/new", name="door", dialplan__verify="501")
    _, dialplan = await service.execute("voicelatch", "setup", "--dialplan")
    await pbx.execute("sh", "-c", 'printf %s "$0" > /etc/asterisk/dialplan/voicelatch.conf', dialplan)
    await pbx.execute("asterisk", "-rx", "dialplan reload")
    await Telephone(account, Caller(ear, owner, keys)).dial("501")
    await until(lambda: "at 'door'" in service.log.read_text())
    print((await service.execute("voicelatch", "doctor"))[1], (await service.execute("voicelatch", "log"))[1], sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sip-address", default="127.0.0.1")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        unpacked_asterisk()  # while there is still a network
        again = [sys.executable, "-m", "benchmarks.compose", "--inside", *sys.argv[1:]]
        os.execv(shutil.which("unshare"), ["unshare", "--net", "--mount", *again])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        run_loop(measure(Path(folder), options.sip_address))


if __name__ == "__main__":
    main()
