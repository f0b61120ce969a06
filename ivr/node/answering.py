"""A node's answers to `voicelatch reload` and `voicelatch doctor`, and its watch on the console's access points."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import Protocol

from pydantic import BaseModel

from ivr.access.points import version
from ivr.access.service import Service
from ivr.errors import InputError
from ivr.settings import load_settings
from ivr.store.live.questions import LOOK_SECONDS, Answer, Questions, Topic

log = logging.getLogger(__name__)


class Answerer(Protocol):
    name: str
    service: Service
    on_new_points: list[Callable[[], None]]

    @property
    def refused_hosts(self) -> list[str]: ...

    async def try_reload(self) -> str | None: ...


async def keep_answering(node: Answerer) -> None:
    answered: set[str] = set()
    points = node.service.settings.access_points
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        try:
            asked = await asyncio.to_thread(_look, node.service)
            if points != (points := node.service.settings.access_points):
                for follow in node.on_new_points:
                    follow()
                await asyncio.to_thread(node.service.warm_up)
            answered &= asked.keys()
            for token, topic in asked.items():
                if token not in answered and topic is not Topic.TEST_CALL:
                    answered.add(token)
                    await _answer(node, token, topic)
        except InputError as error:
            log.debug("The database could not be watched: %s", error)  # housekeeping and calls say so already
        except Exception:
            log.exception("Following the settings failed, and will be tried again")


def _look(service: Service) -> dict[str, Topic]:
    service.follow()
    return Questions(service.database).open()


async def _answer(node: Answerer, token: str, topic: Topic) -> None:
    questions, answer = Questions(node.service.database), Answer()
    if topic is Topic.RELOAD:
        await asyncio.to_thread(questions.answer, token, node.name, None)
        answer["problem"] = await node.try_reload()
    else:
        answer = await asyncio.to_thread(_state, node.service) | {"refused": node.refused_hosts}
    await asyncio.to_thread(questions.answer, token, node.name, answer)


def _state(service: Service) -> Answer:
    """Only keys and digests, since values may be secret."""
    points = {name: version(point) for name, point in service.settings.access_points.items()}
    try:
        return {"points": points, "stale": list(differences(service.store.in_force.file, load_settings(service.data)))}
    except InputError as error:
        return {"points": points, "problem": str(error)}


def differences(running: object, file: object, key: str = "") -> Iterator[str]:
    if isinstance(running, BaseModel | dict) and isinstance(file, BaseModel | dict):
        ours, theirs = dict(running), dict(file)
        for name in ours | theirs:
            yield from differences(ours.get(name), theirs.get(name), f"{key}.{name}".lstrip("."))
    elif running != file:
        yield key
