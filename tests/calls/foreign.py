"""A PBX on another host, with a configuration of its own, and an administrator who has only the console."""

import asyncio
import contextlib
import html
import os
import re
import secrets
import shutil
import tempfile
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import httpx2
import pytest

from ivr.sandbox.asterisk import Layout, PrivateAsterisk, free_address
from ivr.sandbox.ear import Ear, shipped_ear
from ivr.sandbox.site import NodeProcess
from ivr.sandbox.telephone import SipAccount, Telephone
from ivr.settings import Address
from tests.calls.stage import asterisk, command, in_turn

PHONE = """
[udp]
type = transport
protocol = udp
bind = 0.0.0.0:5060
[201]
type = endpoint
context = CONTEXT
allow = !all,alaw
auth = 201
aors = 201
direct_media = no
[201]
type = auth
username = 201
password = secret
[201]
type = aor
max_contacts = 1
"""
TELL = """exten => {0},1,Answer()
 same => n,SendText(at={1} result=${{VOICELATCH_RESULT}} reason=${{VOICELATCH_REASON}} user=${{VOICELATCH_USER}})
 same => n,Wait(0.2)
 same => n,Hangup()
"""
CLEAN_UP = "Log(WARNING,cleaned up after ${VOICELATCH_RESULT})"
PLAIN = f"""[office]
exten => 201,1,Dial(PJSIP/201)
{TELL.format(0, "reception")}exten => h,1,{CLEAN_UP}
[support]
{TELL.format("s", "support")}"""
# The contexts, the order of their includes and the place of the custom file are those of FreePBX's core module.
FREEPBX = f"""[from-internal]
include => from-internal-noxfer
include => from-internal-xfer
include => bad-number
[from-internal-noxfer]
include => from-internal-noxfer-custom
[from-internal-xfer]
include => from-internal-custom
include => from-internal-additional
exten => h,1,HANGUPCALL
[from-internal-additional]
include => ext-local
include => ext-queues
include => outbound-allroutes
[ext-local]
exten => 201,1,Dial(PJSIP/201)
{TELL.format(100, "reception")}{TELL.format(200, "colleague")}[ext-queues]
{TELL.format(400, "queue")}[outbound-allroutes]
exten => _9NXXXXXX,1,Congestion()
[customdests]
exten => dest-1,1,Goto(voicelatch-at-help-desk,verify,1)
[macro-hangupcall]
exten => s,1,{CLEAN_UP}
 same => n,Hangup()
[bad-number]
exten => _X.,1,Congestion()
exten => _[*#]X.,1,Congestion()
#include extensions_custom.conf
"""


@contextlib.asynccontextmanager
async def another_host():
    """A network namespace, the address of this side, and its own. The range is the one reserved for tests."""
    name, network = f"vl{secrets.token_hex(3)}", f"198.18.{secrets.randbelow(250)}"
    if not shutil.which("ip") or os.geteuid() or (await command("ip", "netns", "add", name))[0]:
        pytest.skip("needs root and iproute2, for a network namespace")
    try:
        for step in (
            f"link add {name} type veth peer name eth0 netns {name}",
            f"address add {network}.1/30 dev {name}",
            f"link set {name} up",
            f"-n {name} address add {network}.2/30 dev eth0",
            f"-n {name} link set eth0 up",
            f"-n {name} link set lo up",
        ):
            assert await command("ip", *step.split()) == (0, "")
        yield name, f"{network}.1", f"{network}.2"
    finally:
        await command("ip", "netns", "delete", name)


class _Form(HTMLParser):
    """What a browser would send of the form with this action."""

    def __init__(self, action):
        super().__init__()
        self.action, self.fields, self.inside, self.select = action, {}, False, None

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "form":
            self.inside = has.get("action") == self.action
        elif self.inside and tag == "input" and (has.get("type") != "checkbox" or "checked" in has):
            self.fields[has["name"]] = has.get("value", "on" if "checked" in has else "")
        elif self.inside and tag == "select":
            self.select = has["name"]
        elif self.inside and tag == "option" and ("selected" in has or self.select not in self.fields):
            self.fields[self.select] = has["value"]


def form_of(page, action):
    (form := _Form(action)).feed(page)
    return form.fields


def problem(response):
    found = re.search(r'<p class="notice bad" role="alert">(.*?)</p>', response.text, re.DOTALL)
    return html.unescape(found[1]) if found else None


class Administrator(httpx2.AsyncClient):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, follow_redirects=True, timeout=120)

    async def fill_in(self, page, action=None, **typed):
        """A field's dot is written as two underscores."""
        action = action or page.partition("?")[0]
        fields = form_of((await self.get(page)).text, action)
        response = await self.post(action, data=fields | {key.replace("__", "."): typed[key] for key in typed})
        assert response.status_code == 200, problem(response)
        return response.text

    async def sign_up(self, printed):
        link = re.search(r"/sign-in\?invitation=\S+", printed)[0]
        await self.fill_in(link, name="admin", password="a password for tests", again="a password for tests")

    async def pieces(self):
        found = re.findall(r'data-goes-in="(.+?)">(.*?)</pre>', (await self.get("/pbx")).text, re.DOTALL)
        return {name: html.unescape(text) for name, text in found}

    async def check(self):
        """The findings' texts, by their mark."""
        page, findings = await self.fill_in("/pbx/check"), {}
        for mark, text in re.findall(r'<tr><td><span class="badge \w+">(\w+)</span></td>(.*?)</tr>', page, re.DOTALL):
            findings.setdefault(mark, []).append(html.unescape(re.sub("<.*?>", "", text)))
        return findings


@dataclass(frozen=True)
class Premises:
    data: Path
    node: NodeProcess
    console: Administrator
    pbx: PrivateAsterisk
    """Only as a way to run the program: every file in its etc, but for the folders' names, is replaced."""
    namespace: str
    here: str
    there: str
    ear: Ear
    freepbx: bool

    @property
    def etc(self):
        return self.pbx.folder / "etc"

    async def cli(self, order):
        return await command(*self.pbx.installation.command, "-C", self.etc / "asterisk.conf", "-rx", order)

    async def connect(self):
        answers = {"asterisk": str(self.pbx.installation.version), "pbx": self.there}
        await self.console.fill_in(
            "/pbx", **answers, **({"kind": "freepbx"} if self.freepbx else {"context": "office"})
        )

    async def paste(self):
        """All that the page says to."""
        pieces = await self.console.pieces()
        pieces.pop("pjsip.conf", None), pieces.pop("modules.conf", None), pieces.pop("Targets", None)
        pieces.pop("shell", None)  # the relay runs on this Python, which has pyst2
        if general := pieces.pop("manager.conf [general]", None):
            (self.etc / "manager.conf").write_text(f"[general]\n{general}")
        (self.etc / "voicelatch.conf").write_text(pieces.pop("voicelatch.conf"))
        for name, text in pieces.items():
            if text not in (old := (self.etc / name).read_text()):
                (self.etc / name).write_text(old + text)
        await self.reload()

    async def reload(self):
        await self.cli("core reload")

    async def dial(self, number, caller):
        return await Telephone(SipAccount(Address(self.there, 5060), "201", "secret", self.here), caller).dial(number)


@contextlib.asynccontextmanager
async def premises(version=22, *, freepbx=False, more=""):
    """An empty site on free ports of loopback, running, and an Asterisk that has never heard of it."""
    async with contextlib.AsyncExitStack() as stack:
        namespace, here, there = await stack.enter_async_context(another_host())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (data := folder / "data").mkdir()
        web, node = free_address(), NodeProcess(data)
        ports = f'[web]\nlisten = "{web}"\n[pbx]\nagi = "{free_address()}"\naudio = "{free_address()}"\n'
        (data / "voicelatch.toml").write_text(ports + more)
        stack.enter_context(node.errors)
        stack.push_async_callback(node.stop)
        async with in_turn():
            installation = await asyncio.to_thread(asterisk, version)
            layout = Layout(Address(there, 5060), {}, "", "", Address(there, 5038))
            pbx = PrivateAsterisk(installation, layout, folder / "pbx", ("ip", "netns", "exec", namespace))
            hang_up = "Macro(hangupcall)" if version == 16 else "Gosub(macro-hangupcall,s,1())"
            files = {
                "modules": "[modules]\nautoload = yes\nnoload = chan_sip.so\n",
                "pjsip": PHONE.replace("CONTEXT", "from-internal" if freepbx else "office"),
                "extensions": FREEPBX.replace("HANGUPCALL", hang_up) if freepbx else PLAIN,
                "manager": "[general]\nenabled = yes\nbindaddr = 0.0.0.0\n#include manager_custom.conf\n"
                if freepbx
                else "[general]\nenabled = no\n",
                "manager_custom": "",
                "extensions_custom": f"[from-internal-custom]\n{TELL.format('*5', 'custom')}",
            }
            for name, text in files.items():
                (pbx.folder / "etc" / f"{name}.conf").write_text(text)
            await stack.enter_async_context(pbx)
            await node.start()
            ear = await asyncio.to_thread(shipped_ear)
        console = await stack.enter_async_context(Administrator(f"http://{web}"))
        await console.sign_up(node.printed)
        yield Premises(data, node, console, pbx, namespace, here, there, ear, freepbx)
