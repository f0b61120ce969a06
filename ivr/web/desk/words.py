"""What the agent's page says of each state: a heading, its tone, and what to do next."""

from ivr.access.desk.states import Listening, NamedBy, State
from ivr.scoring.listening import Advice

STATES: dict[State, tuple[str, str, str]] = {
    State.UNVERIFIED: ("Not verified", "plain", "Ask who is calling, and verify them before you change anything."),
    State.ASKED: ("Verifying…", "accent", "You and the caller cannot hear each other until there is a result."),
    State.VERIFYING: ("Verifying…", "accent", "You and the caller cannot hear each other until there is a result."),
    State.VERIFIED: ("Verified", "good", "Act only for the person who is named here."),
    State.FAILED: (
        "Failed",
        "bad",
        "Change nothing. Check that the right person is named, then verify again or call back. "
        "Each failure brings a lock nearer.",
    ),
    State.NOT_ENROLLED: (
        "Not enrolled",
        "warn",
        "There is no voice to compare with, and this says nothing against the caller. Use your other checks. "
        "An administrator can invite them to enrol.",
    ),
    State.OPTED_OUT: (
        "Opted out",
        "warn",
        "They have chosen not to have their voice used, as they may. Use your other checks, and do not press them.",
    ),
    State.LOCKED: (
        "Locked",
        "bad",
        "Too many tries have failed, and somebody else may have made them. Change nothing. "
        "Wait for the lock to end, or pass the call to an administrator, who can lift it.",
    ),
    State.DENIED: ("Not allowed", "bad", "Change nothing, and pass the call to an administrator."),
    State.UNFINISHED: (
        "No result",
        "warn",
        "The caller is not verified. Explain what they will be asked, and try again.",
    ),
    State.ERROR: (
        "Could not verify",
        "warn",
        "The fault is not the caller's. Try again, and tell an administrator if it happens again.",
    ),
}

NAMED_BY = {
    NamedBy.CALLER_ID: "By caller ID, which can be forged",
    NamedBy.AGENT: "By the agent",
    NamedBy.CALLER: "By the caller",
}

ADVICE: dict[Advice | None, tuple[str, str]] = {
    None: ("Listening…", "plain"),
    Advice.LIKELY: ("Likely", "accent"),
    Advice.UNSURE: ("Unsure", "plain"),
    Advice.SOMEBODY_ELSE: ("Likely somebody else", "bad"),
}

NOT_LISTENING = {
    Listening.NO_VOICE: "Not listening: there is no voice to compare with.",
    Listening.NO_CONSENT: "Not listening: this person has not agreed to it.",
    Listening.WAITING: "Starting to listen…",
}
