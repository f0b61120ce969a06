"""As much of SIP as a telephone on the same network needs."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class SipMessage:
    first_line: str
    headers: dict[str, str]
    body: str = ""

    @classmethod
    def parse(cls, data: bytes) -> Self:
        head, _, body = data.decode(errors="replace").partition("\r\n\r\n")
        first_line, *lines = head.split("\r\n")
        headers: dict[str, str] = {}
        for name, _, value in (line.partition(":") for line in lines):
            headers.setdefault(name, value.strip())
        return cls(first_line, headers, body)

    def __bytes__(self) -> bytes:
        body = self.body.encode()
        headers = self.headers | {"Content-Length": str(len(body))}
        lines = [self.first_line, *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode() + body

    @property
    def status(self) -> int | None:
        """None for a request."""
        return int(self.first_line.split()[1]) if self.first_line.startswith("SIP/") else None

    @property
    def method(self) -> str:
        return self.headers["CSeq"].split()[1]

    @property
    def contact(self) -> str:
        return self.headers["Contact"].partition("<")[2].partition(">")[0]

    def accepted(self, headers: dict[str, str] | None = None, body: str = "") -> SipMessage:
        """The 200 that answers this request."""
        echoed = {name: self.headers[name] for name in ("Via", "From", "To", "Call-ID", "CSeq")}
        return SipMessage("SIP/2.0 200 OK", echoed | (headers or {}), body)


def authorisation(challenge: str, user: str, password: str, method: str, uri: str) -> str:
    """The digest of RFC 2617."""

    def md5(*parts: str) -> str:
        return hashlib.md5(":".join(parts).encode(), usedforsecurity=False).hexdigest()

    given = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    ours = secrets.token_hex(8)
    response = md5(md5(user, given["realm"], password), given["nonce"], "00000001", ours, "auth", md5(method, uri))
    fields = {"username": user, "realm": given["realm"], "nonce": given["nonce"], "uri": uri, "cnonce": ours}
    quoted = ", ".join(f'{name}="{value}"' for name, value in (fields | {"response": response}).items())
    return f"Digest {quoted}, algorithm=MD5, qop=auth, nc=00000001"


def offer(host: str, port: int, payload_type: int, event_type: int) -> str:
    """SDP for one codec and key presses."""
    lines = [
        *("v=0", f"o=- 1 1 IN IP4 {host}", "s=-", f"c=IN IP4 {host}", "t=0 0"),
        f"m=audio {port} RTP/AVP {payload_type} {event_type}",
        *(f"a=rtpmap:{event_type} telephone-event/8000", f"a=fmtp:{event_type} 0-16", "a=ptime:20", "a=sendrecv"),
    ]
    return "\r\n".join([*lines, ""])


def media_address(sdp: str) -> tuple[str, int]:
    return re.findall(r"c=IN IP4 (\S+)", sdp)[0], int(re.findall(r"m=audio (\d+)", sdp)[0])
