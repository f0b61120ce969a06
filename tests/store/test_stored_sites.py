"""A data folder from each release opens whole in this one, through whatever migrations lie between."""

import shutil

import numpy as np
import pytest

from ivr.access.service import Service
from ivr.access.steps import Topic
from ivr.audio.files import read_audio
from ivr.sandbox.voices import wavering
from ivr.store.queries.references import heard_before
from tests.access.callers import verify
from tests.store.stored_site import ENROLLED, LOCKED, PIN_ONLY, STORED, speaking


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_site_opens_whole_and_its_users_pass(archive, tmp_path, time, same_phrases):
    shutil.unpack_archive(archive, tmp_path)
    with Service.open(tmp_path / "data") as service:
        time.now = service.audit.search()[0].at
        zoe = service.people.get(ENROLLED)
        assert (zoe.name, zoe.external_id, zoe.groups, zoe.admin, zoe.successes) == (
            "Zoë Example",
            "S-1",
            ("staff",),
            True,
            1,
        )
        assert zoe.consent_at is not None
        assert [service.people.get(number).status for number in (ENROLLED, PIN_ONLY, LOCKED)] == [
            "enrolled",
            "PIN only",
            "locked",
        ]
        assert [entry.result for entry in service.log.search()] == ["rejected"] * 3 + ["accepted"] + ["enrolled"] * 2
        assert len(service.recordings.of_user(zoe.id)) > 10 + 3

        rng = np.random.default_rng(0)
        unheard = speaking(lambda word: wavering(read_audio(tmp_path / f"unheard/{word}.wav"), rng))
        caller = verify(service, "name", **unheard)
        assert (caller.ended, caller.outcome.user.number, caller.outcome.dtmf.dtmf) == (
            "accepted/voice_and_pin",
            ENROLLED,
            "00#",
        )
        with service.database.reading() as session:
            contours = [len(each.contour.rows) for each in heard_before(session, service.vault, zoe.id)]
        assert np.count_nonzero(contours) > 10
        assert verify(service, "", id_word=[PIN_ONLY], challenge=["*"]).ended == "accepted/pin"
        assert service.enrolment(code=(tmp_path / "code.txt").read_text()).start().topic is Topic.CONSENT
