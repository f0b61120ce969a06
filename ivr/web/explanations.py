"""Results, reasons and verdicts in plain words, with the tone in which the console shows them."""

from ivr.access.steps import Notice, Problem, Topic
from ivr.outcomes import Doubt, Reason, Result
from ivr.scoring.verdicts import Verdict
from ivr.store.queries.log import NOT_JUDGED
from ivr.store.queries.log_filters import Purpose
from ivr.store.queries.references import Recorded
from ivr.store.queries.users import Concern
from ivr.store.queries.watch.alerts import AlertKind

RESULTS: dict[str, tuple[str, str]] = {
    Result.ACCEPTED: ("Accepted", "good"),
    Result.ENROLLED: ("Enrolled", "accent"),
    Result.REJECTED: ("Rejected", "bad"),
    Result.UNIDENTIFIED: ("Unidentified", "warn"),
    Result.LOCKED: ("Locked", "warn"),
    Result.DENIED: ("Denied", "warn"),
    Result.BUSY: ("Busy", "plain"),
    Result.HANGUP: ("Hung up", "plain"),
    Result.ERROR: ("Error", "bad"),
}

DOUBTS: dict[Doubt, tuple[str, str]] = {
    Doubt.UNKNOWN_PHONE: ("unknown phone", "The PIN was asked for because the phone is not known for this user."),
    Doubt.UNSURE: ("unsure voice", "The PIN was asked for because the voice did not reach the security level."),
    Doubt.SUSPICIOUS: ("suspicious call", "The PIN was asked for because of a suspected recording or a watched voice."),
    Doubt.UNDER_ATTACK: ("site under attack", "The PIN was asked for because the site was under attack."),
}

# A few words for lists, and the whole story for a call's own page.
REASONS: dict[str, tuple[str, str]] = {
    Reason.VOICE: ("Voice matched", "The answers matched the user's voice well enough for the security level."),
    Reason.VOICE_AND_PIN: ("Voice and PIN", "The voice matched, and the PIN was right."),
    **{
        doubt.resolved: (f"Voice and PIN: {brief}", f"The voice was likely, and the PIN was right. {story}")
        for doubt, (brief, story) in DOUBTS.items()
    },
    Reason.PIN: ("PIN alone", "The caller gave the right PIN instead of their voice."),
    Reason.NEW_VOICE: ("Voice recorded", "The caller consented, and all their takes were stored."),
    Reason.TOP_UP: ("Handset added", "Takes from one more handset were added to the user's recordings."),
    Reason.PIN_ONLY: ("PIN set, no voice", "The caller chose a PIN, and no voice was recorded."),
    Reason.WRONG_VOICE: ("Voice did not match", "The answers were not enough like the user's voice."),
    Reason.WRONG_WORDS: ("Wrong words", "The caller kept saying other words than those asked for."),
    Reason.WRONG_PIN: ("Wrong PIN", "The PIN that the caller keyed was wrong."),
    Reason.PIN_NOT_GIVEN: ("PIN not given", "The voice was likely, but the PIN was needed too and none was given."),
    Reason.REPLAY: ("Recording played back", "The answers were copies of audio that had been heard before."),
    Reason.MANY_USERS: ("One voice, many users", "This voice had failed as several users, and was barred for a day."),
    Reason.WATCHLIST: ("On the watchlist", "This voice is like one that an administrator has put on the watchlist."),
    Reason.NO_SPEECH: ("No speech", "No speech arrived."),
    Reason.BAD_AUDIO: ("Poor audio", "The answers were too noisy, loud or short to judge."),
    Reason.CONFUSABLE_ID_WORD: ("ID word taken", "Each ID word that the caller chose was too like somebody else's."),
    Reason.NO_INPUT: ("No reply", "The caller neither spoke nor pressed a key when asked."),
    Reason.UNKNOWN_ID_WORD: ("ID word not recognised", "What the caller said was not like any user's ID word."),
    Reason.WRONG_CODE: ("Wrong enrolment code", "The code was mistyped, used already or expired."),
    Reason.ASKED_FOR_PERSON: ("Asked for a person", "The caller chose to be put through to a person."),
    Reason.DECLINED_VOICE: ("Declined voice", "The user has declined to be recorded, so no voice was asked for."),
    Reason.TOO_MANY_FAILURES: ("Too many failures", "Earlier failures had locked the user, so no voice was judged."),
    Reason.SUSPENDED: ("User suspended", "The user was suspended, so they could not pass."),
    Reason.NOT_IN_GROUP: ("Not in a group", "The user is in none of the groups that may pass here."),
    Reason.OUTSIDE_HOURS: ("Outside hours", "The call came outside this access point's hours."),
    Reason.NOT_ADMINISTRATOR: ("Not an administrator", "The user may not enrol others."),
    Reason.NO_PIN: ("No PIN set", "This access point needs a PIN, and the user has none."),
    Reason.NO_CONSENT: ("No consent", "The caller did not agree to be recorded, so no voice was stored."),
    Reason.PILOT: ("Pilot mode", "The caller would have been accepted, but a pilot opens nothing."),
    Reason.THROTTLED: ("Source slowed down", "Too many attempts had failed from this caller ID or access point."),
    Reason.TOO_MANY_CALLS: ("Too many calls", "The service had as many calls as pbx.max_calls allows."),
    Reason.HUNG_UP: ("Caller left", "The caller left before there was a result."),
    Reason.UNKNOWN_ACCESS_POINT: ("Unknown access point", "The dialplan named an access point that the settings lack."),
    Reason.DATABASE: ("Database away", "The database could not be reached, so the caller was not let in."),
    Reason.INTERRUPTED: ("Interrupted", "The service stopped in the middle of the call."),
    Reason.FAULT: ("Fault", "Something failed, so the caller was not let in. The service's own log has the cause."),
    Reason.AUDIO_LOST: (
        "Audio connection lost",
        "The audio connection with the PBX broke while the caller was on the line.",
    ),
    Reason.NO_CODEC: (
        "Codec not supported",
        "Asterisk has no translator for this call's codec, such as G.729.",
    ),
    Reason.PBX_SETUP: (
        "PBX not set up",
        "The PBX could not open the call's audio. Run `voicelatch doctor`; the service's log has the details.",
    ),
    Reason.UNKNOWN_USER: ("No such user", "The number belongs to nobody. To the caller it ended like a wrong voice."),
    Reason.NOT_ENROLLED: ("Not enrolled", "The user has not enrolled on this access point's vocabulary."),
}

ALERTS: dict[str, tuple[str, str]] = {
    AlertKind.ATTACK: (
        "Site under attack",
        "One voice tried several users, or many users were refused within an hour.",
    ),
    AlertKind.MANY_USERS: ("One voice, many users", "A voice failed as several users, and is barred for a day."),
    AlertKind.WATCHLIST: ("Watchlist", "A caller sounded like a voice on the watchlist."),
    AlertKind.SAME_VOICE: ("Enrolled twice?", "A new enrolment sounds like another user."),
    AlertKind.SUSPENDED_VOICE: ("Suspended voice", "A new enrolment sounds like a suspended user."),
    AlertKind.WATCHED_ENROLMENT: ("Watched voice enrolled", "A new enrolment sounds like a listed or barred voice."),
}

VERDICTS: dict[str, tuple[str, str]] = {
    Verdict.MATCH: ("The user's voice", "good"),
    Verdict.UNSURE: ("Not clear either way", "plain"),
    Verdict.MISMATCH: ("Another voice", "bad"),
    Verdict.WRONG_WORDS: ("Other words", "warn"),
    Verdict.REPLAY: ("A recording heard before", "bad"),
    Verdict.NO_SPEECH: ("No speech", "warn"),
    Verdict.BAD_AUDIO: ("Too poor to judge", "warn"),
    NOT_JUDGED: ("Not judged", "plain"),
    "kept": ("Kept", "good"),
    "retaken": ("Asked again", "warn"),
}

NOT_ENOUGH = ("Alike, but not enough", "plain")
"""In place of a match, in a call whose answers together fell short."""

PURPOSES: dict[str, str] = {
    Purpose.LIVE: "Verification",
    Purpose.PILOT: "Pilot",
    Purpose.ENROLMENT: "Enrolment",
    Purpose.ADMINISTRATION: "Enrolling others",
    Purpose.TRIAL: "Trial, in the browser",
}

PROBLEMS: dict[str, str] = {
    Problem.NO_SPEECH: "Nothing was heard.",
    Problem.TOO_SHORT: "It was too short.",
    Problem.CLIPPED: "It was so loud that it was distorted.",
    Problem.NOISY: "There was too much noise.",
    Problem.CUT_OFF: "Part of it was cut off.",
    Problem.WRONG_WORDS: "These were not the words asked for.",
    Problem.STRAY_SOUND: "Something else was heard as well.",
    Problem.DISAGREES: "It was unlike the other takes.",
    Problem.NO_KEYS: "No keys were pressed.",
    Problem.NOT_VALID: "That was not valid.",
    Problem.NOT_RECOGNISED: "That was not recognised.",
    Problem.CONFUSABLE: "It was too like somebody else's.",
    Problem.PINS_DIFFER: "The two entries differed.",
}

NOTICES: dict[str, str] = {
    Notice.WELCOME: "Welcome to voice enrolment.",
    Notice.ONE_MINUTE: "It takes about a minute.",
    Notice.TWO_MINUTES: "It takes about two minutes.",
    Notice.SOME_MINUTES: "It takes a few minutes.",
    Notice.HALFWAY: "Halfway there.",
    Notice.LAST_ONE: "Last one.",
    Notice.FIRST_PIN: "From now on, you may sometimes need a PIN.",
}

TOPICS: dict[str, str] = {
    Topic.ID_WORD: "Say your ID word",
    Topic.NUMBER: "Key in your user number",
    Topic.CALL_BACK: "Press 1 to begin",
    Topic.CHALLENGE: "Repeat",
    Topic.PIN: "Key in your PIN, then #",
    Topic.REPAIR: "Repeat, to renew a recording",
    Topic.CODE: "Key in your enrolment code",
    Topic.CONSENT: "May your voice be recorded and kept? 1 agrees, 2 declines",
    Topic.OWN_ID_WORD: "Say your ID word",
    Topic.TAKE: "Repeat",
    Topic.NEW_ID_WORD: "Say an ID word of your choice",
    Topic.NEW_PIN: "Choose a PIN, then #",
    Topic.REPEAT_PIN: "Key in the PIN again, then #",
    Topic.WHOM_TO_ENROL: "Key in the number of the user to enrol",
    Topic.TOP_UP: "1 adds this handset, 2 enrols anew",
    Topic.HAND_OVER: "Hand over the receiver, then press 1",
}

CONCERNS: dict[str, str] = {
    Concern.NOT_ENROLLED: "Not enrolled",
    Concern.NO_PIN: "No PIN",
    Concern.DECLINED: "Declined",
    Concern.KEEPS_FAILING: "Keeps failing",
    Concern.LOCKED: "Locked",
    Concern.SUSPENDED: "Suspended",
    Concern.FAILING_WORDS: "Failing words",
    Concern.GOAT: "Hard to verify",
    Concern.EXPIRING: "Due to expire",
    Concern.TRIAL: "Trial users",
}

SOURCES: dict[str, str] = {
    Recorded.ENROLMENT: "Enrolment",
    Recorded.TOP_UP: "Another handset",
    Recorded.REPAIR: "Recorded anew",
    Recorded.LEARNT: "Learnt from a call",
}

STATUS_TONES = {"enrolled": "good", "locked": "warn", "suspended": "bad"}
WORD_TONES = {"good": "good", "suspect": "warn", "failing": "bad"}
WAYS = {"call": "Telephone", "api": "HTTP API", "browser": "The console's handset", "python": "Python API"}
