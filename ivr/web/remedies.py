"""What to do about a call that did not get in. The advice follows the user's present state, and not only the call's."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from ivr.access.people.users import Person
from ivr.outcomes import Kind, Reason, Result
from ivr.scoring.bundle import bundle
from ivr.scoring.verdicts import Verdict
from ivr.scoring.verification import LIKELY, threshold
from ivr.settings import AccessPoint
from ivr.store.queries.log import Entry, is_in_progress

ACCESS_POINTS, CONNECT = "/access-points", "/pbx/check"


@dataclass(frozen=True)
class Remedy:
    advice: str
    button: str = ""
    path: str = ""
    at_once: bool = False
    """Whether the button does it, and does not only lead to where it is done."""


@dataclass(frozen=True)
class Nearness:
    score: float
    needed: float
    likely: float
    """The score that is enough together with the PIN."""

    @property
    def is_close(self) -> bool:
        return self.score >= min(self.likely, self.needed)

    @property
    def is_another(self) -> bool:
        return self.score <= bundle().decision.mismatch

    @property
    def share(self) -> float:
        return min(max(self.score / self.needed, 0), 1)

    @property
    def told(self) -> str:
        if self.score >= self.needed:
            return "The voice reached the security level."
        if self.is_close:
            return "Close: the voice was probably theirs, but fell short of the security level."
        return "Far off: it sounded like somebody else." if self.is_another else "The voice was not clear either way."


def nearness(call: Entry, point: AccessPoint | None) -> Nearness | None:
    """By the level that the access point has now."""
    judged = [verdict for verdict in Verdict if verdict.about_voice]
    words = sum(len(answer.words.split()) for answer in call.answers if answer.verdict in judged)
    if point is None or call.score is None or not words:
        return None
    return Nearness(call.score, threshold(point.false_acceptance, words), threshold(LIKELY, words))


_CHECK_PBX = ("Check the PBX", CONNECT)
_INVITATIONS = ("See the invitations", "/invitations")
_ALERTS = ("See the alerts", "/alerts")
_FOR_ANYBODY: dict[Reason, Remedy] = {
    Reason.WRONG_WORDS: Remedy("Ask them to wait for the whole phrase, and to repeat just that, in its language."),
    Reason.NO_SPEECH: Remedy("If they did speak, their audio is not arriving: look at NAT and RTP.", *_CHECK_PBX),
    Reason.BAD_AUDIO: Remedy("Ask them to call from a quieter place, without the loudspeaker, in a normal voice."),
    Reason.REPLAY: Remedy("Ask them whether they called. If not, somebody has a recording of them."),
    Reason.MANY_USERS: Remedy("If this was a real user on a bad line, lift the bar on the voice.", *_ALERTS),
    Reason.WATCHLIST: Remedy("If this was a real user, take the voice off the watchlist.", *_ALERTS),
    Reason.CONFUSABLE_ID_WORD: Remedy("Ask them to enrol again with a longer ID word, such as their full name."),
    Reason.NO_INPUT: Remedy("If they did press keys, set dtmf_mode = auto for that phone on the PBX.", *_CHECK_PBX),
    Reason.UNKNOWN_ID_WORD: Remedy("Ask them to say the ID word as they did when they enrolled, or to enrol again."),
    Reason.WRONG_CODE: Remedy("Find the user, and give them a new code.", *_INVITATIONS),
    Reason.ASKED_FOR_PERSON: Remedy("Nothing is wrong. The dialplan decides where such a caller goes."),
    Reason.NO_CONSENT: Remedy("That is their choice. They need a way in that does not use their voice."),
    Reason.UNKNOWN_USER: Remedy("If it was a slip, tell the caller their user number.", "Find the user", "/people"),
    Reason.TOO_MANY_CALLS: Remedy("If this recurs, raise pbx.max_calls or pbx.nodes in voicelatch.toml."),
    Reason.HUNG_UP: Remedy("If many callers leave, call yourself, and listen to what they hear."),
    Reason.UNKNOWN_ACCESS_POINT: Remedy("Add it, or correct the name in the dialplan.", "Access points", ACCESS_POINTS),
    Reason.DATABASE: Remedy("It answers now. Look in the database server's log for why it did not then."),
    Reason.INTERRUPTED: Remedy("The caller can try again. If nobody stopped the service, look in its log."),
    Reason.FAULT: Remedy("Look in the service's log at this time, and make a test call.", *_CHECK_PBX),
    Reason.AUDIO_LOST: Remedy("Check the network and any firewall between the PBX and Voicelatch.", *_CHECK_PBX),
    Reason.NO_CODEC: Remedy("Allow alaw or ulaw on that phone or trunk.", *_CHECK_PBX),
    Reason.PBX_SETUP: Remedy("A test call shows what the PBX lacks.", *_CHECK_PBX),
}


def remedies(call: Entry, person: Person | None, point: AccessPoint | None) -> list[Remedy]:
    """The most pressing first. None for a call that went well."""
    if is_in_progress(call) or call.result in (Result.ACCEPTED, Result.ENROLLED):
        return []
    found = [*(_obstacles(person) if person else ()), *_for_site(call, point)]
    found += _for_user(call, person, point) if person else ()
    if call.reason in _FOR_ANYBODY:
        found.append(_FOR_ANYBODY[call.reason])
    return found or [Remedy("The cause has gone: they can call again." if person else "That user has been erased.")]


def _obstacles(person: Person) -> Iterator[Remedy]:
    """These would stop the next call, whatever stopped this one."""
    here = f"/people/{person.number}"
    if person.locked_until:
        advice = "They are locked. If the failed calls were their own, unlock them."
        yield Remedy(advice, "Unlock", f"{here}/unlock", at_once=True)
    if person.suspended:
        advice = "They are suspended as a leaver." if person.left_at else "They are suspended."
        yield Remedy(f"{advice} Resume them only if they should pass.", "Resume", f"{here}/resume", at_once=True)


def _for_site(call: Entry, point: AccessPoint | None) -> Iterator[Remedy]:
    change = "Change the access point", f"{ACCESS_POINTS}/edit/{call.access_point}" if point else ACCESS_POINTS
    if call.reason is Reason.OUTSIDE_HOURS:
        hours = "; ".join(span.text for span in point.hours) if point and point.hours else "at all hours now"
        yield Remedy(f"{call.access_point} is open {hours}.", *change)
    elif call.reason is Reason.PILOT:
        yield Remedy("End the pilot when you are ready to let callers in.", *change)
    elif call.reason is Reason.THROTTLED:
        source = {"q": call.caller_id} if call.caller_id else {"access_point": call.access_point}
        advice = "This passes within minutes once the failures stop. See whose they were."
        yield Remedy(advice, "See those calls", f"/log?{urlencode(source)}")


def _for_user(call: Entry, person: Person, point: AccessPoint | None) -> Iterator[Remedy]:
    here = f"/people/{person.number}"
    enrol = f"/try?user={person.number}" if person.trial else f"{here}#enrol"
    set_pin = "Set a PIN", f"{here}/edit#pin"
    match call.reason:
        case Reason.WRONG_VOICE if call.kind is Kind.ENROLMENT:
            yield Remedy("If their voice has changed, give them a code to enrol anew.", "Issue a code", enrol)
        case Reason.WRONG_VOICE:
            if (near := nearness(call, point)) and near.is_another:
                yield Remedy("Ask them whether they called. If not, somebody else knows how to claim to be them.")
            advice = "If it was them, this phone or room sounds unlike their enrolment. Have them add it with a top-up."
            yield Remedy(advice, "Issue a top-up code" if not person.trial else "Enrol again", enrol)
        case Reason.TOO_MANY_FAILURES if not person.locked_until:
            advice = "That lock has ended. The calls before it show what went wrong."
            yield Remedy(advice, "See their calls", f"/log?q=number:{person.number}")
        case Reason.WRONG_PIN | Reason.PIN_NOT_GIVEN:
            yield Remedy("If they have forgotten their PIN, make sure who is asking, and set a new one.", *set_pin)
        case Reason.NO_PIN if not person.has_pin:
            yield Remedy("Set a PIN for them, or issue a top-up code, with which they choose their own.", *set_pin)
        case Reason.NOT_IN_GROUP if point and point.groups and set(point.groups).isdisjoint(person.groups):
            theirs = ", ".join(person.groups) or "none"
            advice = f"{call.access_point} admits the groups: {', '.join(point.groups)}. Theirs are: {theirs}."
            if person.directory_id:
                yield Remedy(f"{advice} Their groups come from the directory, so add them there.")
            else:
                yield Remedy(advice, "Edit their groups", f"{here}/edit")
        case Reason.NOT_ADMINISTRATOR if not person.admin:
            yield Remedy("If they should enrol others by telephone, give them that right.", "Edit", f"{here}/edit")
        case Reason.DECLINED_VOICE:
            advice = "They can pass by PIN alone, if they have one and the access point has pin_instead."
            yield Remedy(advice, *set_pin)
        case Reason.NOT_ENROLLED if all(each.vocabulary != call.vocabulary for each in person.enrolments):
            yield Remedy(f"They have to enrol for {call.access_point} first.", "Issue a code", enrol)
