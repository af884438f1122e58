"""The ledger: every release of each named data set, and the budget that they share."""

import json
import shlex
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace

from qcore.errors import BudgetError, InputError, suggest
from qcore.home import database, home_folder
from qcore.privacy.accounting import Read, epsilon_of, round_up
from qcore.privacy.release import Release

_TABLES = (
    "datasets (name TEXT PRIMARY KEY, total REAL NOT NULL, delta REAL NOT NULL)",
    """releases (
        name TEXT NOT NULL, key TEXT NOT NULL, version TEXT, unit TEXT, reads TEXT NOT NULL,
        release BLOB NOT NULL, secret BLOB NOT NULL, fingerprint TEXT NOT NULL,
        made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (name, key))""",
    "fingerprints (fingerprint TEXT, name TEXT, PRIMARY KEY (fingerprint, name))",
)
# The name under which data is filed once its custodian has confirmed that it is public.
PUBLIC = ""


@dataclass(frozen=True)
class Request:
    """A release that a job wants. `total` is the job's own limit on the lifetime budget."""

    name: str
    key: str
    version: str | None
    reads: tuple[Read, ...]
    delta: float
    total: float | None


@dataclass(frozen=True)
class Claim:
    """A job's word that the data with these fingerprints goes by `name`, or is `PUBLIC`."""

    origin: str
    marks: tuple[str, ...]
    name: str
    confirmed: bool


@dataclass(frozen=True)
class Stored:
    """A release with what only the custodian may see: the holdout's secret and the fingerprint."""

    release: Release
    secret: bytes
    fingerprint: str


@dataclass(frozen=True)
class Charge:
    made: str
    version: str | None
    unit: str | None
    reads: list[Read]


@dataclass(frozen=True)
class Account:
    name: str
    total: float
    delta: float
    charges: list[Charge]

    @property
    def reads(self) -> list[Read]:
        return [read for charge in self.charges for read in charge.reads]

    def spent(self, delta: float | None = None) -> float:
        return round_up(epsilon_of(self.reads, delta or self.delta))

    @property
    def unit(self) -> str | None:
        """What the total protects. Releases with different units all protect a row."""
        units = {charge.unit for charge in self.charges}
        return units.pop() if len(units) == 1 else None


class Ledger:
    def __init__(self) -> None:
        self.path = home_folder() / "ledger.sqlite"

    def accounts(self) -> list[Account]:
        with self._transaction() as db:
            names = [name for (name,) in db.execute("SELECT name FROM datasets ORDER BY name")]
            return [account for name in names if (account := _account(db, name))]

    def account(self, name: str) -> Account | None:
        with self._transaction() as db:
            return _account(db, name)

    def require_account(self, name: str) -> Account:
        if account := self.account(name):
            return account
        advice = suggest(name, (account.name for account in self.accounts()))
        raise InputError(f"The ledger has no data called {name!r}. {advice}")

    def set_total(self, name: str, total: float) -> None:
        spent = self.require_account(name).spent()
        if not spent <= total < float("inf"):
            raise InputError(f"{name!r} has spent epsilon {spent}; its total cannot be {total}.")
        with self._transaction() as db:
            db.execute("UPDATE datasets SET total = ? WHERE name = ?", (total, name))

    def admit(self, requests: Iterable[Request]) -> None:
        """Refuse unless the budgets cover all the requests that are not stored yet."""
        with self._transaction() as db:
            list(_admit(db, requests))

    def recognise(self, claims: Iterable[Claim]) -> None:
        """Refuse a claim that contradicts the ledger or another claim. Nothing is filed yet."""
        with self._transaction() as db:
            db.execute("SAVEPOINT trial")
            _file(db, claims)
            db.execute("ROLLBACK TO trial")

    def commit(self, made: Sequence[tuple[Request, Stored]], claims: Iterable[Claim]) -> None:
        """Charge for and store all of the releases, or none. A key stored meanwhile wins."""
        actual = [replace(request, reads=tuple(stored.release.reads)) for request, stored in made]
        with self._transaction() as db:
            _file(db, claims)
            budgets = list(_admit(db, actual))
            db.executemany("INSERT OR IGNORE INTO datasets VALUES (?, ?, ?)", budgets)
            for request, stored in made:
                db.execute(
                    "INSERT OR IGNORE INTO releases (name, key, version, unit, reads, release, "
                    "secret, fingerprint) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        request.name,
                        request.key,
                        request.version,
                        stored.release.schema.unit,
                        json.dumps([asdict(read) for read in stored.release.reads]),
                        stored.release.to_bytes(),
                        stored.secret,
                        stored.fingerprint,
                    ),
                )

    def stored(self, request: Request) -> Stored | None:
        with self._transaction() as db:
            row = db.execute(
                "SELECT release, secret, fingerprint FROM releases WHERE name = ? AND key = ?",
                (request.name, request.key),
            ).fetchone()
        return Stored(Release.from_bytes(row[0], source=self.path), *row[1:]) if row else None

    def _transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        return database(self.path, _TABLES)


def _account(db: sqlite3.Connection, name: str) -> Account | None:
    budget = db.execute("SELECT total, delta FROM datasets WHERE name = ?", (name,)).fetchone()
    if not budget:
        return None
    rows = db.execute(
        "SELECT made, version, unit, reads FROM releases WHERE name = ? ORDER BY rowid", (name,)
    )
    charges = [
        Charge(made, version, unit, [Read(**read) for read in json.loads(reads)])
        for made, version, unit, reads in rows
    ]
    return Account(name, budget[0], budget[1], charges)


def _file(db: sqlite3.Connection, claims: Iterable[Claim]) -> None:
    query = "SELECT name FROM fingerprints WHERE fingerprint = ?"
    for claim in sorted(claims, key=lambda claim: claim.name == PUBLIC):
        each = [{name for (name,) in db.execute(query, (mark,))} for mark in claim.marks]
        names = {name for own in each for name in own}
        # Mark by mark: two files may share their features, and only one of them be public.
        if any(own and claim.name not in own for own in each) and not claim.confirmed:
            known = " and ".join(map(repr, sorted(names - {PUBLIC})))
            act = f"starts a new budget as {claim.name!r}" if claim.name else "calls it public"
            raise BudgetError(
                f"{claim.origin} is known as the private data {known}, and this job {act}. Use "
                "the known name or, if the job is right, confirm it once with --confirm-data "
                "(`confirm_data=True` in Python)."
            )
        if names or claim.name != PUBLIC:
            rows = [(mark, claim.name) for mark in claim.marks]
            db.executemany("INSERT OR IGNORE INTO fingerprints VALUES (?, ?)", rows)


def _admit(
    db: sqlite3.Connection, requests: Iterable[Request]
) -> Iterator[tuple[str, float, float]]:
    """Check each data set's budget, and yield the (name, total, delta) that a new one gets."""
    by_name: dict[str, list[Request]] = {}
    for request in requests:
        query = "SELECT 1 FROM releases WHERE name = ? AND key = ?"
        if not db.execute(query, (request.name, request.key)).fetchone():
            by_name.setdefault(request.name, []).append(request)
    for name, wanted in by_name.items():
        account = _account(db, name)
        delta = account.delta if account else min(request.delta for request in wanted)
        reads = [read for own in {r.key: r.reads for r in wanted}.values() for read in own]
        reads += account.reads if account else []
        needed = round_up(epsilon_of(reads, delta))
        if account and needed > account.total:
            raise BudgetError(
                f"This job would bring {name!r} to epsilon {needed:g} at delta {delta:g}. It has "
                f"spent {account.spent():g} of a total of {account.total:g}, and nothing more was "
                "spent. If the data's custodian agrees, raise the total:\n"
                f"  qcore budget {shlex.quote(name)} --total {needed}"
            )
        own_totals = {(request.total, request.delta) for request in wanted if request.total}
        for total, own_delta in own_totals:
            if (reached := round_up(epsilon_of(reads, own_delta))) > round_up(total - 1e-9):
                raise BudgetError(
                    f"This job would bring {name!r} to epsilon {reached:g} at delta {own_delta:g}, "
                    f"above its own `privacy.total` of {total:g}. Nothing was spent. Ask for less, "
                    f"or raise it:\n  qcore run JOB --set privacy.total={reached}"
                )
        yield name, max(min((total for total, _ in own_totals), default=0.0), needed), delta
