"""`voicelatch account` and `voicelatch token`: who may use the console and the HTTP API."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivr.cli.options import DEFAULT_DATA, Data, Json
from ivr.cli.output import actor, local_time, open_records, print_json, print_records, print_table
from ivr.roles import Role

if TYPE_CHECKING:
    from ivr.access.operators.accounts import Accounts
    from ivr.access.operators.credentials import Credential
    from ivr.access.operators.tokens import Tokens
    from ivr.store.folder import Store

account = typer.Typer(no_args_is_help=True, help="Accounts that sign in to the console.")
token = typer.Typer(no_args_is_help=True, help="Tokens for programs that use the HTTP API.")

ReadOnly = Annotated[bool, typer.Option("--read-only", help="May look, but change nothing and hear no recording.")]
Agent = Annotated[str | None, typer.Option(metavar="EXTENSION", help="Sees only this extension's help-desk calls.")]
Points = Annotated[
    list[str] | None, typer.Option("--access-point", help="A verifier may then only verify here. Repeat it for more.")
]


@account.command("add")
def add_account(name: str, read_only: ReadOnly = False, agent: Agent = None, data: Data = DEFAULT_DATA) -> None:
    """Add an account. Its password is asked for, or read from a pipe."""
    if agent is not None and (read_only or not agent.strip()):
        raise typer.BadParameter("needs an extension, and does not go with --read-only", param_hint="--agent")
    chosen = Role.AGENT if agent else Role.VIEWER if read_only else Role.ADMIN
    with _accounts(data, create=True) as accounts:
        accounts.add(name, _password(), chosen, extension=agent or "", actor=actor())
    typer.echo(f"{name} can now sign in.")


@account.command()
def password(name: str, data: Data = DEFAULT_DATA) -> None:
    """Set a new password. This also unlocks the account, and signs it out everywhere."""
    with _accounts(data) as accounts:
        accounts.set_password(name, _password(), actor=actor())
    typer.echo(f"{name} has a new password.")


@account.command()
def role(name: str, role: Annotated[Role, typer.Argument(case_sensitive=False)], data: Data = DEFAULT_DATA) -> None:
    """Make an account admin, viewer or agent."""
    with _accounts(data) as accounts:
        accounts.set_role(name, role, actor=actor())
    typer.echo(f"{name} is now {role}.")


@account.command()
def extension(name: str, extension: str, data: Data = DEFAULT_DATA) -> None:
    """Set the extension that an account's help-desk page follows. "" takes it away."""
    with _accounts(data) as accounts:
        accounts.set_extension(name, extension, actor=actor())
    typer.echo(f"{name} now follows {extension.strip() or 'no extension'}.")


@account.command("remove-code")
def remove_code(name: str, data: Data = DEFAULT_DATA) -> None:
    """Let an account sign in without a one-time code, such as after a lost phone."""
    with _accounts(data) as accounts:
        accounts.remove_one_time_code(name, actor=actor())
    typer.echo(f"{name} now signs in with the password alone.")


@account.command("list")
def list_accounts(data: Data = DEFAULT_DATA, as_json: Json = False) -> None:
    """List the accounts."""
    from ivr.access.operators.accounts import Accounts

    _list(data, lambda store: Accounts(store).accounts(), as_json)


@account.command()
def remove(name: str, data: Data = DEFAULT_DATA) -> None:
    """Remove an account, and sign it out."""
    with _accounts(data) as accounts:
        accounts.remove(name, actor=actor())
    typer.echo(f"{name} is removed.")


@token.command("add")
def add_token(
    name: str,
    role: Annotated[
        Role, typer.Option(case_sensitive=False, help="A viewer only reads. A verifier also has users verified.")
    ] = Role.ADMIN,
    access_points: Points = None,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    with _tokens(data, create=True) as tokens:
        secret = tokens.add(name, role, access_points=access_points or (), actor=actor())
    if as_json:
        return print_json({"name": name, "role": role, "token": secret})
    return typer.echo(secret)


@token.command("list")
def list_tokens(data: Data = DEFAULT_DATA, as_json: Json = False) -> None:
    """List the tokens' names."""
    from ivr.access.operators.tokens import Tokens

    _list(data, lambda store: Tokens(store).all(), as_json)


@token.command()
def revoke(name: str, data: Data = DEFAULT_DATA) -> None:
    """Revoke a token, at once and on all nodes."""
    with _tokens(data) as tokens:
        tokens.revoke(name, actor=actor())
    typer.echo(f"{name} is revoked.")


@contextmanager
def _accounts(data: Path, *, create: bool = False) -> Iterator[Accounts]:
    from ivr.access.operators.accounts import Accounts

    with open_records(data, create=create) as site:
        yield Accounts(site.store)


@contextmanager
def _tokens(data: Path, *, create: bool = False) -> Iterator[Tokens]:
    from ivr.access.operators.tokens import Tokens

    with open_records(data, create=create) as site:
        yield Tokens(site.store)


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


def _list(data: Path, which: Callable[[Store], list[Credential]], as_json: bool) -> None:
    with open_records(data) as site:
        found = which(site.store)
        if as_json:
            return print_records(found)
        rows = [
            (
                each.name,
                each.role,
                local_time(each.used_at, site) or "never",
                each.extension or ", ".join(each.access_points),
            )
            for each in found
        ]
        return print_table([("NAME", "ROLE", "LAST USED", "AT"), *rows])
