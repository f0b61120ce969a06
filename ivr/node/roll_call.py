"""Reaching every running node of a site from outside it. Nothing heavy is imported, so that the command is quick."""

from ivr.access.records import Records
from ivr.errors import InputError
from ivr.pbx.gate import is_listening
from ivr.store.live.questions import Questions, Topic

_RELOAD_SECONDS = 180
"""A reload may have to compile the scoring loops."""


def reload_all(site: Records, *, actor: str) -> list[str]:
    """The names of the nodes, once all of them run the settings that their files have now."""
    pbx = site.settings.pbx
    expected = pbx.nodes if is_listening(pbx.agi) else 0
    answers = Questions(site.database).ask(Topic.RELOAD, expected=expected, seconds=_RELOAD_SECONDS)
    if not answers:
        raise InputError("No running service answered. The settings apply when `voicelatch serve` starts.")
    problems = [
        f"{node} keeps its old settings: {answer['problem']}" if answer else f"{node} has not finished reloading."
        for node, answer in answers.items()
        if not answer or answer["problem"]
    ]
    if len(problems) < len(answers):
        site.audit.note(actor, "reload settings")
    if len(answers) < expected:
        problems.append(f"Only {len(answers)} of {expected} nodes answered. The service's log may say why.")
    if problems:
        raise InputError("\n".join(problems))
    return list(answers)
