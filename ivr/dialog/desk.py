"""What an agent hears while the caller is being verified, and afterwards."""

from ivr.access.desk.states import DeskCall, State
from ivr.dialog.line import Prompt
from ivr.dialog.prompts import PromptBook

_LONGEST_STAFF_ID = 12
_REPORTS = {
    State.FAILED: "desk_failed",
    State.NOT_ENROLLED: "desk_not_enrolled",
    State.OPTED_OUT: "desk_opted_out",
    State.LOCKED: "desk_locked",
    State.DENIED: "desk_denied",
}


def please_hold(prompts: PromptBook, language: str) -> Prompt:
    return prompts.compose(language, ["desk_hold"])


def report(prompts: PromptBook, language: str, call: DeskCall | None) -> Prompt:
    """A pass always says as whom: a caller may give the agent one name, and prove another."""
    if not (call and call.user and call.state is State.VERIFIED):
        return prompts.compose(language, [_REPORTS.get(call.state, "desk_unfinished") if call else "desk_unfinished"])
    staff_id = call.user.external_id or ""
    if staff_id.isascii() and staff_id.isdigit() and len(staff_id) <= _LONGEST_STAFF_ID:
        return prompts.with_number(language, "desk_verified_staff", staff_id)
    return prompts.with_number(language, "desk_verified", call.user.number)
