"""The store as the other layers see it: one connection, and a part for each kind of thing kept."""

from pathlib import Path
from typing import Self

from repairwatch.store.database import Database
from repairwatch.store.files import FILE_NAME
from repairwatch.store.locks import TargetLock
from repairwatch.store.retention import Texts
from repairwatch.store.tables.accounts import Account
from repairwatch.store.tables.changes import StoredChanges
from repairwatch.store.tables.incidents import Incidents
from repairwatch.store.tables.months import Months
from repairwatch.store.tables.outbox import Outbox
from repairwatch.store.tables.results import Results
from repairwatch.store.tables.runs import Runs
from repairwatch.store.tables.samples import Samples
from repairwatch.store.tables.sentry_quota import SentryQuota
from repairwatch.store.tables.setups import Setups
from repairwatch.store.tables.targets import Targets
from repairwatch.store.tables.tickets import Tickets
from repairwatch.store.tables.traffic import Traffic
from repairwatch.store.tables.wordings import Wordings


class Store:
    """A store is for one thread at a time. With `create` off, a missing store reads as an empty one."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.database = Database(folder, create=create)
        self.transaction = self.database.transaction
        self.results = Results(self.database)
        self.wordings = Wordings(self.database)
        self.samples = Samples(self.database, self.results)
        self.texts = Texts(self.database, self.samples.prune)
        self.incidents = Incidents(self.database)
        self.runs = Runs(self.database)
        self.setups = Setups(self.database)
        self.targets = Targets(self.database)
        self.tickets = Tickets(self.database)
        self.traffic = Traffic(self.database)
        self.outbox = Outbox(self.database)
        self.sentry_quota = SentryQuota(self.database)

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / FILE_NAME).exists()

    def account(self, name: str, pause_scope: str) -> Account:
        return Account(self.database, name, pause_scope)

    def months(self, target: str, model: str) -> Months:
        return Months(self.database, target, model)

    def changes(self, target: str, scope: str) -> StoredChanges:
        return StoredChanges(self.database, target, scope)

    def lock(self, target: str) -> TargetLock:
        return TargetLock(self.database.path.parent, target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()
