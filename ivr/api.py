"""The Python API: enrol and verify from your own program, with no PBX and no server. docs/api.md describes it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Self

from ivr.access.flows.call import LONGEST_ANSWER_SECONDS
from ivr.access.service import Service
from ivr.access.steps import Ask, Topic
from ivr.audio import Samples
from ivr.audio.files import decode_audio, read_audio
from ivr.errors import InputError
from ivr.outcomes import Origin, Outcome, Result
from ivr.scoring.voiceprint import Reference
from ivr.settings import DEFAULT_ACCESS_POINT, AccessPoint
from ivr.store.queries.users import NoSuchUser
from ivr.training.manifest import split_words

__all__ = ["Audio", "InputError", "Outcome", "Voicelatch"]

type Audio = str | PathLike[str] | bytes
"""An audio file's path, or its contents."""
type Channel = int | str | None
"""The caller's channel in stereo files: "left", "right" or a number from 1."""

_ACTOR = "python"


class Voicelatch:
    """A site, by its data folder, which is made if need be. A service may be running on the same one.

    A `user` is a user number, or "external-id:ID" or "name:NAME".
    """

    def __init__(self, data: str | PathLike[str], access_point: str = DEFAULT_ACCESS_POINT) -> None:
        self._service = Service.open(Path(data), create=True)
        self._access_point = access_point.lower()
        if self._access_point not in self._service.settings.access_points:
            self.close()
            raise InputError(f'The settings in {data} have no access point "{access_point}".')

    def add_user(
        self, name: str, *, external_id: str | None = None, phone: str | None = None, groups: Sequence[str] = ()
    ) -> str:
        """Their user number."""
        return self._service.people.add(name, external_id=external_id, phone=phone, groups=groups, actor=_ACTOR).number

    def script(self) -> list[str]:
        """The phrases to record for an enrolment."""
        return [str(phrase) for phrase in self._service.vocabulary(self._point.vocabulary).script()]

    def enrol(
        self, user: str, recordings: Iterable[tuple[str, Audio]], *, pin: str = "", channel: Channel = None
    ) -> None:
        """From phrases and their recordings, in place of any earlier enrolment. You answer for the user's consent.

        A user who has no PIN passes by voice alone.
        """
        references = [Reference(_samples(audio, channel), split_words(phrase)) for phrase, audio in recordings]
        self._service.enrol(user, self._point.vocabulary, references, pin=pin, check_words=True, actor=_ACTOR)

    def verify(
        self,
        user: str,
        record: Callable[[str], Audio],
        *,
        pin: str | Callable[[], str] = "",
        caller_id: str = "",
        channel: Channel = None,
    ) -> Outcome:
        """`record` is given each phrase to ask for, and returns the answer. All the rules of a call apply.

        `pin` may be a function, which is called only if the PIN is needed.
        """
        given_pin = cache(lambda: pin() if callable(pin) else pin)
        with suppress(NoSuchUser):  # A name that is nobody's ends like a wrong voice, as on a call.
            user = self._service.people.get(user).number
        point = self._point.model_copy(update={"identify": "passed_number"})
        call = self._service.verification(self._access_point, Origin(caller_id, via="python"), user, point)
        try:
            step = call.start()
            while isinstance(step, Ask):
                keys = given_pin() if step.topic is Topic.PIN else ""
                step = call.reply(_samples(record(str(step.phrase)), channel) if step.phrase else keys)
            return step
        finally:
            call.close(Result.HANGUP)

    def erase(self, user: str) -> None:
        self._service.people.erase(user, actor=_ACTOR)

    def close(self) -> None:
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _point(self) -> AccessPoint:
        self._service.follow()
        if not (point := self._service.settings.access_points.get(self._access_point)):
            raise InputError(f'The access point "{self._access_point}" has been removed.')
        return point


def _samples(audio: Audio, channel: Channel) -> Samples:
    if isinstance(audio, bytes):
        return decode_audio(audio, "The recording", channel=channel, longest=LONGEST_ANSWER_SECONDS)
    return read_audio(Path(audio), channel=channel, longest=LONGEST_ANSWER_SECONDS)
