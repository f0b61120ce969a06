"""The part of the service that needs no scoring, and so opens quickly: people and the logs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ivr.access import housekeeping
from ivr.access.people.users import People
from ivr.errors import InputError
from ivr.settings import SETTINGS_FILE, Settings
from ivr.store.folder import Store
from ivr.store.maintenance.rotation import key_problems
from ivr.store.queries.audit import Audit
from ivr.store.queries.facts import fact
from ivr.store.queries.log import Log
from ivr.store.vault import KEY_FACT
from ivr.vocabulary import Vocabulary, load_vocabularies, vocabulary_named

if TYPE_CHECKING:
    from ivr.access.people.recordings import Recordings


class Records:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.data, self.database, self.vault = store.data, store.database, store.vault
        self.vocabularies = load_vocabularies(store.data)
        for name, point in self.settings.access_points.items():
            if point.vocabulary not in self.vocabularies:
                where = self.data / SETTINGS_FILE if name in store.in_force.of_file else "The console"
                raise InputError(
                    f"{where}: access_points.{name}.vocabulary: there is no vocabulary "
                    f'"{point.vocabulary}"; there are {", ".join(self.vocabularies)}'
                )
        self.people = People(store, self.vocabularies)
        self.log = Log(store)
        self.audit = Audit(store)
        self.erased_again = housekeeping.erase_again(store)
        """How many erased users a restore had brought back."""

    @classmethod
    def open(cls, data: Path | str, *, create: bool = False, **parts: Any) -> Self:
        """A mistake in the settings, a wrong key or a newer schema is an `InputError` that names the cause."""
        store = Store.open(Path(data), create=create)
        try:
            return cls(store, **parts)
        except BaseException:
            store.database.close()
            raise

    @property
    def recordings(self) -> Recordings:
        from ivr.access.people.recordings import Recordings  # The audio libraries would double a command's time.

        return Recordings(self.store)

    @property
    def settings(self) -> Settings:
        return self.store.settings

    def follow(self) -> None:
        """Take up the changes that any node's console has made to the access points."""
        self.store.in_force.follow()

    def vocabulary(self, name: str) -> Vocabulary:
        return vocabulary_named(self.vocabularies, name)

    def check_database(self) -> None:
        with self.database.reading() as session:
            fact(session, KEY_FACT)

    def storage_problems(self) -> list[str]:
        """Reads every encrypted value's header, so it is too slow for a health check."""
        return key_problems(self.database, self.vault)

    def notice(self) -> housekeeping.Notice:
        return housekeeping.notice(self.store)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
