"""Tokens for programs that use the API."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from ivr import clock
from ivr.access.operators.credentials import Credential, Operator, actor_of, checked, delete, folded, insert, listed
from ivr.errors import InputError
from ivr.roles import Role
from ivr.store.folder import Store
from ivr.store.queries import credentials
from ivr.store.web_tables import Token

_NOTE_USE_EVERY = timedelta(minutes=10)
_TOKEN_PREFIX = "vl_"


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store, self._database, self._digest = store, store.database, store.vault.digest

    def add(self, name: str, role: Role, *, access_points: Sequence[str] = (), actor: str) -> str:
        """The token itself, which cannot be had again."""
        points, known = sorted(set(map(folded, access_points))), self._store.settings.access_points
        if role is Role.AGENT:
            raise InputError(f"The role {role} is for accounts. Make a {Role.VERIFIER}, and name its access points.")
        if points and role is not Role.VERIFIER:
            raise InputError(f"Only a token with the role {Role.VERIFIER} can be limited to access points.")
        if unknown := [point for point in points if point not in known]:
            raise InputError(f'There is no access point "{unknown[0]}". There are: {", ".join(known)}.')
        secret = _TOKEN_PREFIX + secrets.token_hex(24)
        token = Token(name=checked(name), role=role, digest=self._digest(secret), created_at=clock.now())
        token.access_points = " ".join(points)
        with self._database.writing() as session:
            insert(session, token, actor)
        return secret

    def revoke(self, name: str, *, actor: str) -> None:
        delete(self._database, Token, name, actor, "revoke token")

    def all(self) -> list[Credential]:
        return listed(self._database, Token)

    def by_secret(self, secret: str) -> Operator | None:
        with self._database.reading() as session:
            token = credentials.token_with(session, self._digest(secret))
        if token and (token.used_at is None or abs(clock.now() - token.used_at) > _NOTE_USE_EVERY):
            with self._database.writing() as session:
                if row := credentials.named(session, Token, token.name):
                    row.used_at = clock.now()
        if token is None:
            return None
        return Operator(token.name, Role(token.role), actor_of(token), access_points=tuple(token.access_points.split()))
