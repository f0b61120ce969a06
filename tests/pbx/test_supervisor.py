"""The supervisor as a process, with nodes that serve nothing and so start at once."""

import contextlib
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, time
from ivr.errors import InputError
from ivr.node.supervisor import Pulse, Supervisor

def serve(post):
    if "mistake" in sys.argv:
        raise InputError("a mistake")
    signal.signal(signal.SIGHUP, lambda *_: print("reload", flush=True))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    post.supervisor.send(("agi", "audio"))
    while True:
        post.pulse[0] = Pulse.BEAT
        time.sleep(0.05)

Supervisor(2, None, serve).run(lambda _: print("ready", flush=True))
"""


@contextlib.contextmanager
def supervisor(*arguments, stdin=subprocess.DEVNULL, **options):
    command, pipe = [sys.executable, "-c", PROGRAM, *arguments], subprocess.PIPE
    with subprocess.Popen(command, stdin=stdin, stdout=pipe, stderr=pipe, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.timeout(60)
def test_systemd_hears_of_the_start_of_every_look_and_of_the_stop(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0voicelatch-{os.getpid()}")
        heard = iter(lambda: systemd.recv(100), None)
        with supervisor(env=os.environ | {"NOTIFY_SOCKET": f"@voicelatch-{os.getpid()}"}) as process:
            assert b"READY=1" in heard
            assert [next(heard) for _ in range(3)] == [b"WATCHDOG=1"] * 3
            process.terminate()
            assert b"STOPPING=1" in heard
            assert process.wait() == 0


@pytest.mark.timeout(60)
def test_sighup_reloads_every_node_unless_the_terminal_has_closed():
    terminal, ours = pty.openpty()
    with supervisor(stdin=ours) as process:
        os.close(ours)
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGHUP)
        assert process.stdout.read(14).count("reload") == 2
        os.close(terminal)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 0


def test_a_mistake_at_the_start_is_told_once():
    with supervisor("mistake") as process:
        assert process.communicate()[1].count("InputError: a mistake") == 1
        assert process.returncode != 0
