"""What the service is told by signals, and what it tells systemd."""

import contextlib
import os
import signal
import socket

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class HangUpSignal:
    """SIGHUP asks for a reload, unless it comes from the closing of the terminal that the service was started in."""

    def __init__(self) -> None:
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        self._had_terminal = os.isatty(0) and not under_nohup

    def means_stop(self) -> bool:
        return self._had_terminal and not os.isatty(0)


def notify_systemd(state: str) -> None:
    """As sd_notify(3) does. Nothing is sent unless systemd has asked for it."""
    if path := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + path[1:] if path[0] == "@" else path)
