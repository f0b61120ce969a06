"""Verification for other platforms: by a challenge whose answers they record, or by a call that we make."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, File, Form, HTTPException, Response, UploadFile
from fastapi.responses import JSONResponse

from ivr import outcomes
from ivr.access import steps
from ivr.access.flows.call import LONGEST_ANSWER_SECONDS
from ivr.audio import Samples
from ivr.audio.files import decode_audio
from ivr.pbx.ringing import ring_to_verify, way_to_ring
from ivr.store.queries.log import is_in_progress
from ivr.text import printable
from ivr.web.api.models import Challenge, NewChallenge, NewVerification, NoChallenge, Outcome, Phrase, Verification
from ivr.web.backend import TheBackend, TheOperator
from ivr.web.explanations import REASONS
from ivr.web.problems import API

router = APIRouter(tags=["verification"])

_MOST_RECORDINGS = 12


@router.post(
    "/challenges",
    status_code=HTTPStatus.CREATED,
    response_model=Challenge,
    responses={HTTPStatus.CONFLICT.value: {"model": NoChallenge}},
)
def issue_challenge(backend: TheBackend, operator: TheOperator, claim: NewChallenge) -> Challenge | Response:
    """Phrases for the caller to repeat. This is one of the user's tries, whether or not it is answered."""
    origin = outcomes.Origin(claim.caller_id, operator.actor, via="api")
    issued = backend.service.challenges.issue(
        claim.user, backend.access_point_for(operator, claim.access_point), origin
    )
    if isinstance(issued, outcomes.Outcome):
        refused = NoChallenge(result=issued.result, reason=issued.reason, user=None, detail=REASONS[issued.reason][1])
        broken = issued.result is outcomes.Result.ERROR
        return JSONResponse(refused.model_dump(), HTTPStatus.SERVICE_UNAVAILABLE if broken else HTTPStatus.CONFLICT)
    return Challenge(
        id=issued.token,
        call=issued.attempt,
        phrases=[Phrase(text=str(phrase), words=list(phrase.words)) for phrase in issued.phrases],
        language=issued.language,
        needs_pin=issued.needs_pin,
        expires_at=issued.expires_at,
    )


@router.post("/challenges/{challenge}/answers")
def answer_challenge(
    backend: TheBackend,
    challenge: str,
    audio: Annotated[
        list[UploadFile], File(max_length=_MOST_RECORDINGS, description="One file for each phrase, in order.")
    ],
    pin: Annotated[str, Form(max_length=steps.PIN_DIGITS[-1])] = "",
    channel: Annotated[
        str, Form(max_length=8, description="The caller's channel in stereo files: left, right, or a number from 1.")
    ] = "",
) -> Outcome:
    """Works once. A file that cannot be read is refused with 422, and leaves the challenge open."""
    recordings = [_recording(upload, place, channel) for place, upload in enumerate(audio, 1)]
    return Outcome.model_validate(backend.service.challenges.answer(challenge, recordings, pin))


def _recording(upload: UploadFile, place: int, channel: str) -> Samples:
    name = printable(upload.filename or "") or f"Recording {place}"
    return decode_audio(upload.file.read(), name, channel=channel, longest=LONGEST_ANSWER_SECONDS)


@router.post("/verifications", status_code=HTTPStatus.ACCEPTED)
def ring_user_to_verify(
    backend: TheBackend, operator: TheOperator, wanted: NewVerification, response: Response, later: BackgroundTasks
) -> Verification:
    """Ring a user and verify them. Returns at once; poll its `Location` for the outcome."""
    if wanted.phone and not operator.administers:
        raise HTTPException(HTTPStatus.FORBIDDEN, f"The role {operator.role} may only ring a user's own phone.")
    point = backend.access_point_for(operator, wanted.access_point)
    ami, phone = way_to_ring(backend.node.ami, backend.service.people.get(wanted.user), wanted.phone)
    call_back = backend.call_backs.begin(wanted.user, actor=operator.actor)
    later.add_task(ring_to_verify, backend.call_backs, ami, phone, point, call_back)
    response.headers["Location"] = f"{API}/verifications/{call_back}"
    return Verification(id=call_back, status="ringing")


@router.get("/verifications/{verification}")
def get_verification(backend: TheBackend, verification: str) -> Verification:
    progress = backend.call_backs.progress(verification)
    if progress is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such verification.")
    if (call := progress.call) is None:
        problem = progress.problem
        return Verification(id=verification, status="not_reached" if problem else "ringing", problem=problem)
    if is_in_progress(call):
        return Verification(id=verification, status="in_progress", call=call.id)
    return Verification(id=verification, status="ended", call=call.id, outcome=Outcome.from_log(call))
