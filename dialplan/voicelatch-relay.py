#!/usr/bin/env python3
"""Voicelatch's EAGI relay, for an Asterisk whose AudioSocket is missing or carries no keys.

    EAGI(voicelatch-relay.py,HOST:PORT,ACTION,ACCESS_POINT,NUMBER)

To the service it looks like Asterisk: it passes AGI commands on, and stands in for the AudioSocket application.
It decides nothing and keeps nothing. It runs on the PBX's own Python, 3.6 or later, and needs only pyst2,
which may be in a folder voicelatch-lib beside this file.
"""

import fcntl
import io
import os
import re
import select
import socket
import struct
import sys
import tempfile
import termios
import time
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().with_name("voicelatch-lib")))
from asterisk.agi import AGI

AUDIO_FD = 3
END, UUID, KEY, AUDIO, PROMPT_PART, PLAY = 0x00, 0x01, 0x03, 0x10, 0x80, 0x81
HEADER = struct.Struct("!BH")
FRAME = 160
BYTES_A_SECOND = 16000
SILENCE_SECONDS = 120
PATIENCE_SECONDS = 90
COMMANDS = ("ANSWER", "GET VARIABLE ", "SET VARIABLE ", 'EXEC "SendDTMF" ')


def connect(address):
    host, _, port = address.rpartition(":")
    connection = socket.create_connection((host.strip("[]"), int(port)), timeout=2)
    connection.settimeout(PATIENCE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def send_command(agi, *command):
    # Asterisk overlooks a command that it reads together with the one before, so let it empty the pipe first.
    deadline = time.monotonic() + 2
    while fcntl.ioctl(1, termios.FIONREAD, bytes(4)) != bytes(4) and time.monotonic() < deadline:
        time.sleep(0.001)
    agi.send_command(*command)


def read_reply(agi):
    """The line as it is: pyst2's own parser turns replies that the service must see into exceptions."""
    reply = agi.stdin.readline()
    if not reply:
        raise EOFError
    return reply


class Bridge:
    """Asterisk is always playing a file, which is a prompt followed by silence, and a new file displaces the old."""

    def __init__(self, agi, service, folder):
        self.agi, self.service, self.folder = agi, service, folder
        self.received = self.prompt = self.odd_byte = b""
        self.path = None
        self.began = 0.0

    def run(self, token):
        self.send(UUID, token.bytes)
        self.play()
        try:
            while True:
                ready = select.select([AUDIO_FD, self.service, self.agi.stdin], [], [], PATIENCE_SECONDS)[0]
                if AUDIO_FD in ready:
                    self.forward_audio()
                if not ready or (self.agi.stdin in ready and not self.playback_stopped()):
                    return
                if self.service in ready and not self.obey_service():
                    return
        finally:
            send_command(self.agi, "NOOP")  # stops the playback, which then gives no reply of its own
            while b"endpos" in read_reply(self.agi):
                pass

    def send(self, kind, payload):
        self.service.sendall(HEADER.pack(kind, len(payload)) + payload)

    def forward_audio(self):
        data = os.read(AUDIO_FD, 3200)
        if not data:
            raise EOFError
        data = self.odd_byte + data
        whole = len(data) // 2 * 2
        self.odd_byte = data[whole:]
        self.send(AUDIO, data[:whole])

    def playback_stopped(self):
        """Whether the call goes on. Only a key or a hang-up stops a playback."""
        key = re.match(rb"200 result=([1-9]\d*) ", read_reply(self.agi))
        if key:
            self.resume()
            self.send(KEY, bytes([int(key.group(1))]))
        return bool(key)

    def obey_service(self):
        data = self.service.recv(65536)
        self.received += data
        while len(self.received) >= HEADER.size:
            kind, length = HEADER.unpack_from(self.received)
            end = HEADER.size + length
            if len(self.received) < end:
                break
            payload, self.received = self.received[HEADER.size : end], self.received[end:]
            if kind == PROMPT_PART:
                self.prompt += payload
            elif kind == PLAY:
                self.play()
            else:
                return False
        return bool(data)

    def play(self):
        descriptor, path = tempfile.mkstemp(".sln", dir=self.folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(self.prompt)
            file.truncate(len(self.prompt) + SILENCE_SECONDS * BYTES_A_SECOND)  # a hole, which takes no room
        self.prompt, self.path, self.began = b"", path[: -len(".sln")], time.monotonic()
        self.stream(0)

    def resume(self):
        self.stream(int((time.monotonic() - self.began) * 50) * FRAME)

    def stream(self, offset):
        send_command(self.agi, "STREAM FILE", '"' + self.path + '"', '"0123456789*#"', offset)


def audio_socket(agi, token, address):
    """The reply that the application would give, so that the service can tell a broken connection from a hang-up."""
    try:
        with connect(address) as service, tempfile.TemporaryDirectory(prefix="voicelatch-") as folder:
            Bridge(agi, service, folder).run(token)
    except OSError:
        return b"200 result=-1\n"
    return b"200 result=0\n"


def relay(agi):
    address, arguments = sys.argv[1], sys.argv[2:5]
    header = {key: value for key, value in agi.env.items() if not key.startswith("agi_arg_")}
    header.update(("agi_arg_" + str(number), value) for number, value in enumerate(arguments, 1))
    header["agi_relay"] = "2"
    send_command(agi, "SET VARIABLE VOICELATCH_RELAY started")
    read_reply(agi)
    with connect(address) as control, control.makefile(encoding="utf-8", newline="\n") as commands:
        lines = [key + ": " + value.replace("\n", " ") + "\n" for key, value in header.items()]
        control.sendall("".join([*lines, "\n"]).encode("utf-8", "replace"))
        for command in commands:
            audio = re.match(r'EXEC "AudioSocket" "([0-9a-f-]{36}),(.+)"', command)
            if audio:
                control.sendall(audio_socket(agi, uuid.UUID(audio.group(1)), audio.group(2)))
            elif command.startswith(COMMANDS):
                send_command(agi, command)
                control.sendall(read_reply(agi))
            else:
                return


class Replies:
    """Asterisk's side of the pipe: unbuffered, so that `select` tells the truth, and tolerant of names in Latin-1."""

    def __init__(self):
        self.pipe = os.fdopen(0, "rb", buffering=0)
        self.fileno = self.pipe.fileno

    def readline(self):
        return self.pipe.readline().decode("utf-8", "replace").encode("utf-8")


def main():
    # pyst2 logs every command to stderr, and some of them hold names.
    with io.StringIO() as no_log, os.fdopen(1, "w", encoding="utf-8") as commands:
        try:
            relay(AGI(Replies(), commands, no_log))
        except (OSError, EOFError) as error:
            sys.exit("voicelatch-relay: " + repr(error))  # the dialplan's preset result stands


if __name__ == "__main__":
    main()
