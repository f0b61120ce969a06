from collections import Counter

import pytest
from sqlalchemy import select, update

from ivr.access import site_worlds
from ivr.errors import InputError
from ivr.scoring.voiceprint import Reference
from ivr.store.tables import Voice, VoiceModel
from ivr.training.site_world import Comparison
from tests.access.callers import SILENCE, enrolled, saying, sources, verify
from tests.access.fakes import BARE, GARBLED, say


def stamps(service):
    with service.database.reading() as session:
        return session.scalars(select(Voice.stamp).filter_by(vocabulary="digits").order_by(Voice.id)).all()


def world(folder, stamp):
    folder.mkdir()
    (folder / "stamp").write_text(stamp)
    return folder


def test_only_a_confident_acceptance_is_learnt_from(service):
    ada = enrolled(service, "ada")
    verify(service, "eve", ada)
    verify(service, "ada", ada, challenge=[saying("ada", score=BARE)])
    assert "learnt" not in sources(service, ada)
    verify(service, "ada", ada)
    assert sources(service, ada).count("learnt") == 1


def test_learnt_references_are_bounded_and_the_enrolments_stay(service):
    ada = enrolled(service, "ada")
    for _ in range(25):
        verify(service, "ada", ada)
    counts = Counter(sources(service, ada))
    assert counts["enrolment"] == 10 + 3
    assert 10 <= counts["learnt"] <= 40


def test_what_a_busy_or_killed_node_has_put_off_is_learnt_later(open_site):
    busy, other = open_site(), open_site()
    ada, engine = enrolled(busy, "ada"), other.engines.of(other.vocabulary("digits"))
    busy.background.submit = lambda job, owed=False: None
    assert [verify(busy, "ada", ada).ended for _ in range(2)] == ["accepted/voice"] * 2
    assert sources(other, ada).count("learnt") == 2
    [voice] = other.voices.stale("digits", engine)
    before = other.voices.voiceprint(voice, engine).to_bytes()

    other.keep_house()
    other.drain()
    assert not other.voices.stale("digits", engine)
    assert other.voices.voiceprint(voice, engine).to_bytes() != before


def test_a_site_may_turn_adaptation_off(open_site):
    service = open_site("[scoring]\nadaptation = false")
    ada = enrolled(service, "ada")
    verify(service, "ada", ada)
    assert "learnt" not in sources(service, ada)


def test_a_revision_of_references_that_have_since_changed_is_dropped(service):
    ada, engine = enrolled(service, "ada"), service.engines.of(service.vocabulary("digits"))
    with service.database.reading() as session:
        voice = session.scalar(select(Voice).filter_by(vocabulary="digits"))
    late = service.voices.prepare(voice, engine, lambda takes: takes[:1])
    verify(service, "ada", ada)
    with service.database.writing() as session:
        assert service.voices.apply(session, late) is None
    assert len(sources(service, ada)) == 10 + 3 + 1


class TestSpoiledWord:
    @pytest.fixture
    def service(self, open_site):
        return open_site('[access_points.default]\nvocabulary = "trial-words"')

    @pytest.fixture
    def ada(self, service):
        return self.spoiled(service, "Ada")

    @staticmethod
    def spoiled(service, name):
        number, script = service.people.add(name).number, service.vocabulary("trial-words").script()
        takes = [
            Reference(say("noise" if each.words == ("bier",) else "ada", each.words), each.words) for each in script
        ]
        service.enrol(number, "trial-words", takes)
        return number

    @staticmethod
    def calls(service, number, count, **how):
        return [verify(service, "ada", number, **how) for _ in range(count)]

    def test_is_replaced_within_ten_calls(self, service, ada):
        callers = self.calls(service, ada, 10)
        assert {caller.ended for caller in callers} == {"accepted/voice"}
        assert [ask.phrase.words for caller in callers for ask in caller.on("repair")] == [("bier",)] * 3
        references = service.recordings.references(service.people.get(ada).id)
        assert {each.source for each in references if each.words == "bier"} <= {"repair", "learnt"}
        assert {health.state for health in service.people.get(ada).enrolments[0].words.values()} == {"good"}

    def test_is_left_out_until_then_and_a_failed_repair_costs_nothing(self, service, ada):
        self.calls(service, ada, 10, repair=[SILENCE] * 9)
        assert service.people.get(ada).enrolments[0].words["bier"].state == "failing"
        callers = self.calls(service, ada, 8, repair=[SILENCE] * 9)
        assert {caller.ended for caller in callers} == {"accepted/voice"}
        assert ("bier",) not in [ask.phrase.words for caller in callers for ask in caller.on("challenge")]

    def test_is_replaced_on_a_busy_node_too(self, service, ada):
        other = self.spoiled(service, "Bea")
        service.background.submit = lambda job, owed=False: owed and job()
        for number in (ada, other):
            assert sum(bool(caller.on("repair")) for caller in self.calls(service, number, 10)) == 1
            assert service.people.get(number).enrolments[0].words["bier"].state == "good"

    def test_cannot_be_declared_by_an_impostor(self, service, ada):
        before = service.people.get(ada).enrolments
        assert not any(verify(service, "eve", ada).on("repair") for _ in range(3))
        assert service.people.get(ada).enrolments == before


def test_a_spoiled_digit_that_sounds_wrong_is_passed_over_alone_and_then_replaced(service):
    ada, words = service.people.add("Ada").number, service.vocabulary("digits").words
    service.enrol(ada, "digits", [Reference(say(GARBLED if word == "six" else "ada"), (word,)) for word in words])
    callers = [verify(service, "ada", ada) for _ in range(10)]
    assert {caller.ended for caller in callers} == {"accepted/voice"}
    first, second, third = next(asked for caller in callers if len(asked := caller.on("challenge")) > 1)
    assert first.phrase == second.phrase
    assert [old for old, new in zip(second.phrase.words, third.phrase.words, strict=True) if old != new] == ["six"]
    assert ["six" in ask.phrase.words for caller in callers for ask in caller.on("repair")] == [True] * 3


def test_a_change_of_world_and_its_undoing_reach_every_node(open_site, tmp_path):
    one, other = open_site(), open_site()
    digits, ada = one.vocabulary("digits"), enrolled(one, "ada")
    assert verify(other, "ada", ada).outcome.result == "accepted"
    for name in ("first", "second"):
        site_worlds.switch(one, digits, world(tmp_path / name, name))
        assert (stamps(one), other.engines.of(digits).stamp) == ([name], name)
    for remaining, name in ((1, "first"), (0, "english")):
        assert site_worlds.undo(one, digits) == remaining
        assert (stamps(one), other.engines.of(digits).stamp) == ([name], name)
        assert verify(other, "ada", ada).outcome.result == "accepted"
    with pytest.raises(InputError, match="nothing to undo"):
        site_worlds.undo(one, digits)


@pytest.mark.parametrize(("better", "stamp"), [(True, "adapted"), (False, "english")])
def test_adapting_switches_only_to_a_better_world(service, monkeypatch, better, stamp):
    def train(current, references, out, progress):
        assert (current.stamp, [len(own) for own in references.values()]) == ("english", [10])
        world(out, "adapted")
        return Comparison(5.0, 4.0, 1, 10, better, "")

    monkeypatch.setattr("ivr.training.site_world.adapt_world", train)
    enrolled(service, "ada"), enrolled(service, "tim", trial=True)
    site_worlds.adapt(service, service.vocabulary("digits"))
    assert stamps(service) == [stamp] * 2


def test_models_of_another_release_are_rebuilt_by_a_call_or_else_by_housekeeping(open_site):
    service = open_site('[access_points.default]\nidentify = "id_word"')
    enrolled(service, "ada"), enrolled(service, "bob")
    with service.database.writing() as session:
        session.execute(update(Voice).values(stamp="older"))
    assert verify(service, "ada").outcome.result == "accepted"
    assert stamps(service) == ["english", "older"]
    service.keep_house()
    service.drain()
    assert stamps(service) == ["english"] * 2


def test_a_damaged_voice_model_is_rebuilt_from_the_references(open_site):
    service = open_site('[access_points.default]\nidentify = "id_word"')
    enrolled(service, "ada")
    with service.database.writing() as session:
        session.execute(update(VoiceModel).values(model=b"\x01rubbish"))
    assert verify(service, "ada").outcome.result == "accepted"


def test_the_site_is_cached_until_its_members_change(open_site):
    one, other = open_site(), open_site()
    engine, ada = other.engines.of(other.vocabulary("digits")), enrolled(one, "ada")
    assert other.voices.site("digits", engine) is other.voices.site("digits", engine)
    enrolled(one, "bob"), enrolled(one, "tim", trial=True)
    assert other.voices.site("digits", engine).speakers == 2
    one.people.erase(ada)
    assert other.voices.site("digits", engine).speakers == 1
