"""FastAGI: the header that opens a call, and commands with their replies."""

import asyncio
import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple, Self

from ivr.dialog.line import HangUp
from ivr.outcomes import Reason

LONGEST_LINE = 2048
_MOST_LINES = 64
_HEADER_SECONDS = 5
_REPLY_SECONDS = 5
_DEAD_CHANNEL = 511
_LONGEST_ARGUMENT = 200
_RESULT = re.compile(r"result=(-?\d{1,9})\b(?: \((.*)\))?", re.ASCII)


class AgiError(Exception):
    """The peer does not speak AGI, or has refused a command."""

    def __init__(self, message: str, reason: Reason = Reason.FAULT) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Request:
    """What Asterisk says of a call. Only the dialplan's arguments are more than the caller's claim."""

    fields: dict[str, str]

    @classmethod
    def parse(cls, lines: list[str]) -> Self:
        fields: dict[str, str] = {}
        for line in lines:
            form = re.fullmatch(r"agi_(\w+):(.*)", line, re.ASCII | re.DOTALL)
            # Asterisk does not escape a line break in a caller's name, which could pass for a further field.
            if not form or form[1] in fields:
                raise AgiError(f"not an AGI header: {line[:40]!r}")
            fields[form[1]] = form[2].strip()
        if "channel" not in fields:
            raise AgiError("the AGI header names no channel")
        return cls(fields)

    def get(self, field: str) -> str:
        return self.fields.get(field, "")

    def argument(self, number: int) -> str:
        return self.get(f"arg_{number}")

    @property
    def caller_id(self) -> str:
        return "" if self.get("callerid") == "unknown" else self.get("callerid")


def command_line(verb: str, *arguments: str) -> bytes:
    """The one place where text becomes a command. Whatever an argument holds, it stays one argument of one line."""
    return " ".join([verb, *map(_quoted, arguments)]).encode() + b"\n"


def _quoted(text: str) -> str:
    plain = "".join(" " if unicodedata.category(sign) in ("Cc", "Cs") else sign for sign in text[:_LONGEST_ARGUMENT])
    return '"' + plain.replace("\\", "\\\\").replace('"', '\\"') + '"'


class _Reply(NamedTuple):
    result: int
    value: str


class Channel:
    """One call's AGI connection. The reader must have been made with the limit LONGEST_LINE."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._owed = 0  # replies still to come, including those that nobody waits for any more

    async def request(self) -> Request:
        lines: list[str] = []
        async with asyncio.timeout(_HEADER_SECONDS):
            while line := await self._line():
                lines.append(line)
                if len(lines) > _MOST_LINES:
                    raise AgiError("the AGI header is too long")
        return Request.parse(lines)

    async def answer(self) -> None:
        if (await self._command(_REPLY_SECONDS, "ANSWER")).result < 0:
            raise HangUp

    async def variable(self, name: str) -> str:
        """A channel variable or a dialplan function. Empty if there is none."""
        return (await self._command(_REPLY_SECONDS, "GET VARIABLE", name)).value

    async def set_variable(self, name: str, value: str) -> None:
        """Works after a hang-up too, for the dialplan's `h` extension."""
        await self._command(_REPLY_SECONDS, "SET VARIABLE", name, value)

    async def execute(self, application: str, *options: str, seconds: float | None = None) -> int:
        """Run a dialplan application to its end. Its -1 need not mean that the caller has hung up."""
        result = (await self._command(seconds, "EXEC", application, ",".join(options))).result
        if result == -2:
            advice = "`voicelatch doctor` says what to load"
            raise AgiError(f"Asterisk has no application {application}; {advice}", Reason.PBX_SETUP)
        return result

    async def _command(self, seconds: float | None, verb: str, *arguments: str) -> _Reply:
        async with asyncio.timeout(seconds):
            while self._owed:
                await self._reply()
            self._writer.write(command_line(verb, *arguments))
            self._owed += 1
            code, text = await self._reply()
        if code == _DEAD_CHANNEL:
            raise HangUp
        if code != 200 or not (result := _RESULT.match(text)):
            raise AgiError(f"Asterisk answered {verb} with {code} {text[:80]!r}")
        return _Reply(int(result[1]), result[2] or "")

    async def _reply(self) -> tuple[int, str]:
        in_usage = False
        for _ in range(_MOST_LINES):
            line = await self._line()
            form = re.fullmatch(r"(\d{3})([ -])(.*)", line, re.ASCII | re.DOTALL)
            if in_usage and not line.startswith("520 "):
                continue
            if not form:
                if line != "HANGUP":  # a notice, which the next reply follows
                    raise AgiError(f"not an AGI reply: {line[:40]!r}")
            elif form[2] == "-":
                in_usage = True
            elif form[1] != "100":
                self._owed -= 1
                return int(form[1]), form[3]
        raise AgiError("an AGI reply has no end")

    async def _line(self) -> str:
        try:
            return (await self._reader.readuntil()).decode(errors="replace").rstrip("\r\n")
        except (asyncio.IncompleteReadError, OSError) as error:
            raise HangUp from error
        except asyncio.LimitOverrunError as error:
            raise AgiError("an AGI line is too long") from error
