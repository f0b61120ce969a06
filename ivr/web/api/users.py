"""Users, and their enrolment. In place of a user number, a path may have `external-id:ID` or `name:NAME`."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Response

from ivr.access.desk.consent import set_listening
from ivr.store.queries.users import Concern
from ivr.web.api.models import LARGEST_ID, Code, NewCode, NewEnrolmentCall, NewUser, Text, User, UserChanges, Users
from ivr.web.backend import TheBackend, TheOperator
from ivr.web.problems import API

router = APIRouter(prefix="/users", tags=["users"])


@router.get("")
def list_users(
    backend: TheBackend,
    q: Annotated[Text, Query(description="Any part of a name, number, external ID or phone.")] = "",
    external_id: Text | None = None,
    only: Concern | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0,
) -> Users:
    """By name."""
    people = backend.service.people
    found = people.search(q, only, external_id, limit=limit, offset=offset)
    return Users(users=[User.model_validate(person) for person in found], total=people.count(q, only, external_id))


@router.post("", status_code=HTTPStatus.CREATED)
def add_user(backend: TheBackend, operator: TheOperator, user: NewUser, response: Response) -> User:
    person = backend.service.people.add(**user.model_dump(), actor=operator.actor)
    response.headers["Location"] = f"{API}/users/{person.number}"
    return User.model_validate(person)


@router.get("/{number}")
def get_user(backend: TheBackend, number: str) -> User:
    return User.model_validate(backend.service.people.get(number))


@router.patch("/{number}")
def change_user(backend: TheBackend, operator: TheOperator, number: str, changes: UserChanges) -> User:
    given = changes.model_dump(exclude_unset=True)
    return User.model_validate(backend.service.people.update(number, actor=operator.actor, **given))


@router.delete("/{number}", status_code=HTTPStatus.NO_CONTENT)
def erase_user(backend: TheBackend, operator: TheOperator, number: str) -> None:
    """Their voice and details go for good, and their calls stay in the log with no name."""
    backend.service.people.erase(number, actor=operator.actor)


@router.post("/{number}/unlock", status_code=HTTPStatus.NO_CONTENT)
def unlock_user(backend: TheBackend, operator: TheOperator, number: str) -> None:
    backend.service.people.unlock(number, actor=operator.actor)


@router.post("/{number}/codes", status_code=HTTPStatus.CREATED)
def issue_code(backend: TheBackend, operator: TheOperator, number: str, wanted: NewCode | None = None) -> Code:
    """A code for one enrolment. It ends the user's earlier codes."""
    code = backend.service.people.issue_code(number, **(wanted or NewCode()).model_dump(), actor=operator.actor)
    return Code(code=code.digits, expires_at=code.expires_at)


@router.delete("/{number}/codes", status_code=HTTPStatus.NO_CONTENT)
def cancel_code(backend: TheBackend, operator: TheOperator, number: str) -> None:
    """Ends the user's code or invitation."""
    backend.service.people.cancel_code(number, actor=operator.actor)


@router.delete("/{number}/voice", status_code=HTTPStatus.NO_CONTENT)
def withdraw_voice(backend: TheBackend, operator: TheOperator, number: str) -> None:
    """The user declines. Their voice goes for good, and they stay a user who may pass by PIN."""
    backend.service.people.withdraw(number, actor=operator.actor)


@router.put("/{number}/listening", status_code=HTTPStatus.NO_CONTENT)
def allow_listening(backend: TheBackend, operator: TheOperator, number: str) -> None:
    """The user has agreed that their voice is compared while they talk to the help desk."""
    set_listening(backend.service, number, agreed=True, actor=operator.actor)


@router.delete("/{number}/listening", status_code=HTTPStatus.NO_CONTENT)
def forbid_listening(backend: TheBackend, operator: TheOperator, number: str) -> None:
    set_listening(backend.service, number, agreed=False, actor=operator.actor)


@router.post("/{number}/enrolment-calls", status_code=HTTPStatus.NO_CONTENT)
async def ring_user_to_enrol(
    backend: TheBackend, operator: TheOperator, number: str, call: NewEnrolmentCall | None = None
) -> None:
    """Returns once the telephone is answered, or with 424 after at most 45 s. The result comes as any call's does."""
    await backend.ring_to_enrol(number, **(call or NewEnrolmentCall()).model_dump(), actor=operator.actor)
