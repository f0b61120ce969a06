"""Listening to a caller who has agreed to it. Nothing here writes: no try is spent, and nothing is learnt or kept."""

from dataclasses import replace

from ivr.access.desk.calls import DeskCalls, NotNow
from ivr.access.resources import Resources
from ivr.audio import Samples
from ivr.scoring.listening import Listener, Opinion
from ivr.scoring.pieces import Pieces
from ivr.store.queries.users import user_row
from ivr.store.queries.voices import voice_of


class Overhearing:
    def __init__(self, service: Resources, access_point: str, number: str) -> None:
        with service.database.reading() as session:
            user = user_row(session, number)
            vocabulary = DeskCalls(service).vocabulary(user, service.settings.access_points[access_point])
            voice = voice_of(session, user.id, vocabulary.name) if vocabulary and user.may_listen else None
        if not (vocabulary and voice):
            raise NotNow("The user has no voice, or has not agreed to be listened to.")
        self._engine = engine = service.engines.of(vocabulary)
        if engine.voice_stamp is None:
            raise NotNow("Listening needs a world for the default scoring system.")
        voiceprint = service.voices.voiceprint(voice, engine)
        claimant = engine.claimant(voiceprint, service.voices.site(vocabulary.name, engine))
        self._listener = Listener(replace(claimant, second_opinion=service.published.second_opinion(voice, vocabulary)))
        self._pieces = Pieces()

    def hear(self, samples: Samples) -> Opinion | None:
        """None until there is enough for a new one."""
        return self._judge(self._pieces.add(samples))

    def begin_challenge(self) -> None:
        """Whoever spoke until now need not be the one who answers it."""
        self._pieces = Pieces()
        self._listener.begin_challenge()

    def end_challenge(self, *, passed: bool) -> Opinion | None:
        opinion = self._judge(self._pieces.rest())
        self._listener.end_challenge(passed=passed)
        return opinion

    def _judge(self, piece: Samples | None) -> Opinion | None:
        return None if piece is None else self._listener.judge(self._engine.hear(piece, ()))
