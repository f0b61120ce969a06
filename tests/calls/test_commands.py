"""`run`, `setup` and `doctor`, used as their output says to."""

import asyncio
import contextlib
import re
import shutil
import signal
import socket
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ivr.access.points import AccessPoints
from ivr.access.records import Records
from ivr.access.service import Service
from ivr.audio import RATE
from ivr.audio.frames import FRAME
from ivr.sandbox.asterisk import CONTEXT, Layout, PrivateAsterisk, free_address
from ivr.sandbox.caller import Caller
from ivr.sandbox.ear import shipped_ear
from ivr.sandbox.exchange import report_to_telephone
from ivr.sandbox.site import NodeProcess
from ivr.sandbox.telephone import SipAccount, Telephone
from ivr.settings import Address
from tests.calls.foreign import another_host
from tests.calls.stage import VOICELATCH, as_owner, asterisk, command, enrolled, in_turn, scenario, voices

WEB = '[web]\nlisten = "127.0.0.1:0"\n'
BARESIP_MODULES = Path("/usr/lib/baresip/modules")


def children(pid):
    return [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


def configure_baresip(folder, printed, control):
    server, user, password = (re.search(rf"{key} +(\S+)", printed)[1] for key in ("server", "  user", "password"))
    soundfile.write(folder / "silence.wav", np.zeros(90 * RATE), RATE, "PCM_16")
    (folder / "accounts").write_text(f"<sip:{user}@{server}>;auth_pass={password};regint=600;audio_codecs=PCMA\n")
    modules = "".join(f"module {name}.so\n" for name in ("g711", "aufile", "aubridge", "sndfile"))
    applications = "".join(f"module_app {name}.so\n" for name in ("account", "menu", "ctrl_tcp"))
    (folder / "config").write_text(
        f"sip_listen 127.0.0.1:0\nnet_interface 127.0.0.1\nmodule_path {BARESIP_MODULES}\nctrl_tcp_listen {control}\n"
        f"audio_source aufile,{folder}/silence.wav\naudio_player aubridge,nil\naudio_alert aubridge,nil\n"
        f"snd_path {folder}\n{modules}{applications}"
    )


def heard_by_baresip(folder, ear, *, last):
    """The prompts that a pause has ended in its growing recording. No pause follows a call's last one.

    The ear names a prompt by its start. A key sent then would cut it short, and join it to the next.
    """
    caller = Caller(ear, voices()[0], improvise=lambda *_: "")
    for path in folder.glob("*dec.wav"):
        sound = np.frombuffer(path.read_bytes()[44:], "<i2").astype(np.float32) / 32768
        for frame in sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME):
            caller.hear(frame, 0)
    if last:
        caller.take_in()
    return caller.heard


@scenario()
async def test_run_serves_baresip_with_what_it_prints_and_ctrl_c_leaves_nothing():
    if not shutil.which("baresip"):
        pytest.skip("needs baresip")
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data, control, pipe = folder / "data", free_address(), asyncio.subprocess.PIPE
        data.mkdir()
        (data / "voicelatch.toml").write_text(f'{WEB}[pbx]\nagi = "{free_address()}"\naudio = "{free_address()}"\n')

        async def start(*arguments, **options):
            process = await asyncio.create_subprocess_exec(*map(str, arguments), stdout=pipe, stdin=pipe, **options)
            stack.push_async_callback(process.communicate)
            stack.callback(lambda: process.returncode is None and process.kill())
            return process

        async with in_turn():
            ear = await asyncio.to_thread(shipped_ear)
            run = await start(VOICELATCH, "run", "--data", data, "--sip", free_address(socket.SOCK_DGRAM))
            printed = (await run.stdout.readuntil(b"Ctrl-C")).decode()
        extension, code = re.search(r"Dial (\d+) and key the enrolment code (\d+)", printed).groups()
        configure_baresip(folder, printed, control)
        baresip = await start("stdbuf", "-oL", "baresip", "-f", folder, stderr=asyncio.subprocess.DEVNULL)
        await asyncio.wait_for(baresip.stdout.readuntil(b"200 OK"), 20)
        _, remote = await asyncio.open_connection(*control)
        stack.callback(remote.close)

        def tell(order, parameters):
            message = f'{{"command":"{order}","params":"{parameters}"}}'
            remote.write(f"{len(message)}:{message},".encode())

        async def until_heard(names, *, last=False):
            deadline = time.monotonic() + 40
            while names not in (heard := await asyncio.to_thread(heard_by_baresip, folder, ear, last=last)):
                assert time.monotonic() < deadline, f"baresip heard {heard}, and not {names}"
                await asyncio.sleep(0.5)

        tell("dial", extension)
        await until_heard(["code"])
        for key in code:
            tell("sndcode", key)
            await asyncio.sleep(0.3)
        await until_heard(["welcome", "two_minutes", "consent", "consent_keys"])
        tell("sndcode", "2")
        await until_heard(["no_consent"], last=True)

        with await asyncio.to_thread(Records.open, data) as records:
            AccessPoints(records.store).save("door", {"dialplan": {"verify": "501"}}, actor="test")
        async with in_turn():
            status, report = await command(VOICELATCH, "doctor", "--data", data)
        assert (status, "FAIL" in report, "all loaded" in report) == (0, False, True), report
        assert "door: reached the service" in report and "no extension leads" not in report

        started = children(run.pid)
        run.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(run.wait(), 20) == 0
        assert started and not any(map(is_running, started))
        with Records.open(data) as records:
            assert records.log.search()[0].reason == "no_consent"


@scenario((22,), (16,))
async def test_what_setup_prints_is_enough_for_an_asterisk_on_another_host(version):
    async with contextlib.AsyncExitStack() as stack:
        namespace, here, there = await stack.enter_async_context(another_host())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data, node = folder / "data", NodeProcess(folder / "data")
        stack.enter_context(node.errors)
        stack.push_async_callback(node.stop)
        onward = 'accepted = "voicelatch-next,verified,1", refused = "voicelatch-next,reception,1"'
        routing = f"[access_points.default]\ndialplan = {{ {onward} }}\n"
        async with in_turn():
            installation = await asyncio.to_thread(asterisk, version)
            data.mkdir()
            (data / "voicelatch.toml").write_text(routing)
            status, printed = await command(
                VOICELATCH, "setup", "--data", data, "--asterisk", installation.version, "--pbx", there
            )
            assert status == 0, printed
            files = dict(re.findall(r"^----- (.+?) -----\n(.*?)^----- end", printed, re.MULTILINE | re.DOTALL))

            # A PBX with one telephone, and nothing of ours but what was printed.
            layout = Layout(Address(there, 5060), {"201": "secret"}, "", "", Address(there, 5038))
            pbx = PrivateAsterisk(installation, layout, folder / "pbx", ("ip", "netns", "exec", namespace))
            etc = pbx.folder / "etc"
            ours = (
                "res_speech",
                "res_agi",
                "audiosocket",
                "app_stack",
                "app_exec",
                "app_senddtmf",
                "format_sln",
                "law",
            )
            others = [line for line in (etc / "modules.conf").open() if not any(name in line for name in ours)]
            (etc / "modules.conf").write_text("".join(others) + files["modules.conf"])
            (etc / "manager.conf").write_text("[general]\n" + files["manager.conf [general]"] + files["manager.conf"])
            (etc / "voicelatch.conf").write_text(files["voicelatch.conf"])
            own = f"[{CONTEXT}]\nexten => 1001,1,Dial(PJSIP/201)\n{report_to_telephone()}"
            (etc / "extensions.conf").write_text(own + files["extensions.conf"])
            assert ("voicelatch-relay.py\ninto the PBX" in printed) == installation.version.needs_relay
            await stack.enter_async_context(pbx)

            (data / "voicelatch.toml").write_text(routing + WEB + files["voicelatch.toml"])
            service = stack.enter_context(await asyncio.to_thread(Service.open, data, create=True))
            owner = (await asyncio.to_thread(voices))[0]
            number, ear = await enrolled(service, owner), await asyncio.to_thread(shipped_ear)
            await node.start()

        account = SipAccount(layout.sip, "201", "secret", here)
        record = await as_owner(lambda: Telephone(account, Caller(ear, owner, {"number": number})).dial("200"))
        assert (record.result, record.variables["user"]) == ("accepted", number)
        async with in_turn():
            status, report = await command(VOICELATCH, "doctor", "--data", data)
        assert (status, f"calls {here}:4572" in report) == (0, True), report
