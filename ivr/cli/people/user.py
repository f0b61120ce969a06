"""`voicelatch user`: the people of a site."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from ivr.cli.options import DEFAULT_DATA, Data, Json
from ivr.cli.output import WHO, actor, local_time, open_records, print_json, print_table

if TYPE_CHECKING:
    from ivr.access.people.details import Changes
    from ivr.access.people.users import Code, Person
    from ivr.access.records import Records

app = typer.Typer(no_args_is_help=True, help="Add, enrol, show and remove users.")

Who = Annotated[str, typer.Argument(metavar="USER", help=WHO)]
ExternalId = Annotated[str | None, typer.Option(help="The site's own customer or staff number.")]
Phone = Annotated[str | None, typer.Option(help="Their caller ID.")]
Email = Annotated[str | None, typer.Option(help="Where their invitation goes.")]
Language = Annotated[str | None, typer.Option(help="Of their calls and invitations, such as en or de.")]
Groups = Annotated[list[str] | None, typer.Option("--group", help="A group that they are in. May be repeated.")]
VocabularyName = Annotated[str | None, typer.Option(help="If not that of the enrolment extension's access point.")]


@app.command()
def add(
    name: str,
    number: Annotated[str | None, typer.Option(help="Six digits. Random unless given.")] = None,
    external_id: ExternalId = None,
    phone: Phone = None,
    email: Email = None,
    language: Language = None,
    groups: Groups = None,
    admin: Annotated[bool, typer.Option("--admin", help="May enrol others by telephone.")] = False,
    vocabulary: VocabularyName = None,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Add a user, and print their number and an enrolment code."""
    with open_records(data, create=True) as site:
        if vocabulary:
            site.vocabulary(vocabulary)
        person = site.people.add(
            name,
            number=number,
            external_id=external_id,
            phone=phone,
            email=email,
            language=language,
            groups=groups or (),
            admin=admin,
            actor=actor(),
        )
        _print_code(site, person, site.people.issue_code(person.number, vocabulary, actor=actor()), as_json)


@app.command()
def code(
    who: Who,
    top_up: Annotated[bool, typer.Option("--top-up", help="Add a few takes from another handset.")] = False,
    vocabulary: VocabularyName = None,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Issue an enrolment code, which ends earlier ones. An earlier enrolment stays until the new one is complete."""
    with open_records(data) as site:
        person = site.people.find(who)
        _print_code(
            site, person, site.people.issue_code(person.number, vocabulary, top_up=top_up, actor=actor()), as_json
        )


@app.command("cancel-code")
def cancel_code(who: Who, data: Data = DEFAULT_DATA) -> None:
    """Cancel a user's enrolment code or invitation, and its reminders."""
    with open_records(data) as site:
        person = site.people.find(who)
        site.people.cancel_code(person.number, actor=actor())
    typer.echo(f"{person.name} ({person.number}) now has no code.")


@app.command("list")
def list_users(
    text: Annotated[
        str, typer.Argument(help="Part of a name, number, external ID, phone or e-mail, or group:NAME.")
    ] = "",
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """List the users."""
    with open_records(data) as site:
        people = site.people.search(text)
        if as_json:
            return print_json([_facts(person) for person in people])
        if not people:
            return typer.echo(
                "No user matches." if text else "There are no users yet. Add one with `voicelatch user add NAME`."
            )
        rows = [
            (
                each.number,
                each.name,
                each.status + (", declined" if each.declined_at and each.status != "declined" else ""),
                each.external_id,
                ",".join(each.groups),
                local_time(each.expires_at, site),
            )
            for each in people
        ]
        return print_table([("NUMBER", "NAME", "STATUS", "EXTERNAL ID", "GROUPS", "EXPIRES"), *rows])


@app.command()
def show(who: Who, data: Data = DEFAULT_DATA, as_json: Json = False) -> None:
    """Show one user."""
    with open_records(data) as site:
        person = site.people.find(who)
        references = site.recordings.references(person.id)
        if as_json:
            return print_json(_facts(person) | {"references": [asdict(reference) for reference in references]})
        marks = {
            "administrator": person.admin,
            "expert": person.expert,
            "ID word": person.has_id_word,
            "PIN": person.has_pin,
            "may use the PIN alone": person.pin_instead,
        }
        rows = [
            ("Name", person.name),
            ("Number", person.number),
            ("Status", person.status),
            ("External ID", person.external_id),
            ("Phone", person.phone),
            ("E-mail", person.email),
            ("Language", person.language),
            ("Groups", ", ".join(person.groups)),
            ("Also", ", ".join(mark for mark, holds in marks.items() if holds)),
            ("Successes", str(person.successes)),
            ("Failures since", person.failures),
            ("Locked until", local_time(person.locked_until, site)),
            ("Consent", person.consent_at and f"{local_time(person.consent_at, site)}, {person.consent}"),
            ("Agreed to", person.consent_wording),
            ("Listening", "agreed to" if person.may_listen else None),
            ("Declined", local_time(person.declined_at, site)),
            ("Left", local_time(person.left_at, site)),
            ("Last active", local_time(person.active_at, site)),
            ("Will be erased", local_time(person.expires_at, site)),
        ]
        for enrolled in person.enrolments:
            count = sum(reference.vocabulary == enrolled.vocabulary for reference in references)
            notes = [f"enrolled {local_time(enrolled.enrolled_at, site)}", f"{count} references"]
            notes += ["likely to be rejected often"] * enrolled.goat
            notes += [f'"{word}" is {health.state}' for word, health in enrolled.words.items() if health.strikes]
            rows.append((f"Voice ({enrolled.vocabulary})", ", ".join(notes)))
        return print_table([row for row in rows if row[1]])


@app.command("set")
def set_details(
    who: Who,
    name: str | None = None,
    external_id: ExternalId = None,
    phone: Phone = None,
    email: Email = None,
    language: Language = None,
    groups: Groups = None,
    admin: bool | None = None,
    expert: bool | None = None,
    pin_instead: Annotated[bool | None, typer.Option(help="May pass by PIN without voice, where offered.")] = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Change a user's details. An empty value, such as --phone "", clears one."""
    given = {"name": name, "external_id": external_id, "phone": phone, "email": email, "language": language}
    flags = {"groups": groups, "admin": admin, "expert": expert, "pin_instead": pin_instead}
    _update(
        data,
        who,
        cast("Changes", {key: value for key, value in (given | flags).items() if value is not None}),
        "Updated",
    )


@app.command()
def suspend(who: Who, data: Data = DEFAULT_DATA) -> None:
    """Refuse a user everywhere, and keep their enrolment."""
    _update(data, who, {"suspended": True}, "Suspended")


@app.command()
def resume(who: Who, data: Data = DEFAULT_DATA) -> None:
    """End a suspension."""
    _update(data, who, {"suspended": False}, "Resumed")


@app.command()
def unlock(who: Who, data: Data = DEFAULT_DATA) -> None:
    """End a lock-out, and forget the failures that led to it."""
    with open_records(data) as site:
        person = site.people.find(who)
        site.people.unlock(person.number, actor=actor())
    typer.echo(f"Unlocked {person.name} ({person.number}).")


@app.command()
def pin(
    who: Who,
    remove: Annotated[bool, typer.Option("--remove", help="They choose another at their next top-up.")] = False,
    data: Data = DEFAULT_DATA,
) -> None:
    """Set a user's PIN. It is asked for, so that it stays out of the shell's history."""
    with open_records(data) as site:
        person = site.people.find(who)
        digits = None if remove else typer.prompt("PIN", hide_input=True, confirmation_prompt=True)
        site.people.set_pin(person.number, digits, actor=actor())
    typer.echo(f"{'Removed' if remove else 'Set'} the PIN of {person.name} ({person.number}).")


@app.command()
def export(who: Who, file: Annotated[Path, typer.Argument(help="A new ZIP file.")], data: Data = DEFAULT_DATA) -> None:
    """Write out all that is held about a user."""
    with open_records(data) as site:
        person = site.people.find(who)
        count = site.recordings.export(person, file, actor=actor())
    typer.echo(f"Wrote the details, calls and {count} recordings of {person.name} to {file}. It is not encrypted.")


@app.command()
def listening(
    who: Who,
    agreed: Annotated[bool, typer.Option("--agreed/--refused", help="What the user has told you.", show_default=False)],
    data: Data = DEFAULT_DATA,
) -> None:
    """Note whether a user's voice may be compared while they talk to the help desk."""
    from ivr.access.desk.consent import set_listening

    with open_records(data) as site:
        person = site.people.find(who)
        set_listening(site, person.number, agreed=agreed, actor=actor())
    typer.echo(f"{person.name} ({person.number}) is {'now' if agreed else 'not'} listened to at the help desk.")


@app.command()
def withdraw(
    who: Who,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even at a terminal.")] = False,
    data: Data = DEFAULT_DATA,
) -> None:
    """Note that a user declines, and delete their voice for good. They stay a user, who can pass by PIN."""
    with open_records(data) as site:
        person = site.people.find(who)
        if not yes and person.enrolments and typer.get_text_stream("stdin").isatty():
            typer.confirm(f"Delete the voice of {person.name} ({person.number}) for good?", abort=True)
        site.people.withdraw(person.number, actor=actor())
    typer.echo(f"{person.name} ({person.number}) has declined, and no recording of them is kept.")
    if not person.has_pin:
        typer.echo(
            "They have no PIN. `voicelatch user pin` sets one; with `voicelatch user code` they choose their own."
        )


@app.command()
def remove(
    who: Who,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even at a terminal.")] = False,
    data: Data = DEFAULT_DATA,
) -> None:
    """Erase a user for good: their details, their voice, and their name in the logs."""
    with open_records(data) as site:
        person = site.people.find(who)
        if not yes and typer.get_text_stream("stdin").isatty():
            typer.confirm(f"Erase {person.name} ({person.number}) for good?", abort=True)
        cleared = site.people.erase(person.number, actor=actor())
    typer.echo(f"Erased {person.name} ({person.number}). Backups made before now still hold them.")
    if not cleared:
        from ivr.store.erasures import UNFINISHED

        typer.echo(UNFINISHED)


def _update(data: Path, who: str, changes: Changes, done: str) -> None:
    with open_records(data) as site:
        person = site.people.update(site.people.find(who).number, actor=actor(), **changes)
    typer.echo(f"{done} {person.name} ({person.number}).")


def _facts(person: Person) -> dict[str, Any]:
    enrolments = [
        vars(enrolled) | {"words": {word: health.state for word, health in enrolled.words.items()}}
        for enrolled in person.enrolments
    ]
    return vars(person) | {"status": person.status, "enrolments": enrolments}


def _print_code(site: Records, person: Person, issued: Code, as_json: bool) -> None:
    if as_json:
        return print_json(
            {"name": person.name, "number": person.number, "code": issued.digits, "expires_at": issued.expires_at}
        )
    return print_table(
        [
            ("Name:", person.name),
            ("User number:", person.number),
            ("Enrolment code:", issued.digits),
            ("Good until:", f"{local_time(issued.expires_at, site)}, for one enrolment"),
        ]
    )
