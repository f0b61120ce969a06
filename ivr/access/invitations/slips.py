"""Invitations as a page to print and cut up."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape

from ivr.access.invitations.letters import Invitee, Letters

_STYLE = (
    "body{max-width:44rem;margin:auto;font:11pt/1.4 system-ui,sans-serif}"
    "article{padding:1.2em 1em;border-bottom:1px dashed #777;break-inside:avoid}"
    "h1{margin:0 0 .5em;font-size:1.15em}p{margin:0;white-space:pre-line}"
)
_PAGE = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    "<title>Invitations</title><style>{}</style></head><body><main>\n{}</main></body></html>\n"
)
_SLIP = '<article lang="{}"><h1>{}</h1><p>{}</p></article>\n'
STYLE_HASH = f"'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'"
"""For a content security policy. The style is inline, so that the page also works as a file."""


def slips_page(letters: Letters, invitees: Sequence[Invitee]) -> str:
    texts = ((each.language, each.subject, each.text) for each in map(letters.to, invitees))
    return _PAGE.format(_STYLE, "".join(_SLIP.format(*map(escape, each)) for each in texts))
