"""What the routes work with, and how a route gets it."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection

from ivr.access.flows.callbacks import CallBacks
from ivr.access.invitations.mail import Mailer
from ivr.access.operators.accounts import Accounts
from ivr.access.operators.credentials import Operator
from ivr.access.operators.tokens import Tokens
from ivr.access.statistics import Statistics
from ivr.errors import InputError
from ivr.node.node import Node
from ivr.pbx.ringing import ring_to_enrol
from ivr.settings import DEFAULT_ACCESS_POINT
from ivr.text import printable
from ivr.web.measuring import Measuring
from ivr.web.metrics import Metrics
from ivr.web.webhooks import Sender


class Backend:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.metrics = Metrics(node)
        self.follow_node()

    def follow_node(self) -> None:
        """Take up the node's service, which a reload of the settings replaces."""
        self.service = service = self.node.service
        self.accounts = Accounts(service.store)
        self.tokens = Tokens(service.store)
        self.mailer = Mailer(service)
        self.call_backs = CallBacks(service.store)
        self.statistics = Statistics(service.store)
        self.measuring = Measuring(service)
        self.webhooks = [Sender(service.store, webhook) for webhook in service.settings.web.webhooks]

    def access_point(self, name: str | None) -> str:
        """Its name as the settings have it. None is the only one, or the file's only one, or else `default`."""
        points = self.service.settings.access_points
        usual = self.service.store.in_force.of_file or points  # adding one in the console must not redirect programs
        name = printable(name or (next(iter(usual)) if len(usual) == 1 else DEFAULT_ACCESS_POINT)).lower()
        if name not in points:
            raise InputError(f'There is no access point "{name}". There are: {", ".join(points)}.')
        return name

    def access_point_for(self, operator: Operator, name: str | None) -> str:
        """As `access_point`, among those that a token is limited to."""
        own = operator.access_points
        name = name or (own[0] if len(own) == 1 else None)
        if not operator.may_use(printable(name or DEFAULT_ACCESS_POINT).lower()):
            raise HTTPException(HTTPStatus.FORBIDDEN, f"This token is only for the access points: {', '.join(own)}.")
        return self.access_point(name)

    async def ring_to_enrol(
        self, number: str, phone: str | None, access_point: str | None, *, top_up: bool, actor: str
    ) -> None:
        point = self.access_point(access_point)
        await ring_to_enrol(self.service, self.node.ami, number, phone, point, top_up=top_up, actor=actor)


async def _backend(connection: HTTPConnection) -> Backend:
    backend: Backend = connection.app.state.backend
    return backend


async def _operator(connection: HTTPConnection) -> Operator:
    operator: Operator = connection.state.operator
    return operator


TheBackend = Annotated[Backend, Depends(_backend)]
TheOperator = Annotated[Operator, Depends(_operator)]
