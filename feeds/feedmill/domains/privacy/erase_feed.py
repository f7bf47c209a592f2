"""The erasure feed: a sweep of the users who were deleted long enough ago, or one person on request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal

from pydantic import Field, TypeAdapter

from feedmill.domains.privacy import export_register
from feedmill.domains.privacy.base_feed import PrivacyFeed, listed, unclassified
from feedmill.domains.privacy.data_map import DELETED_AT, ERASED_AT, STATUS, TENANT
from feedmill.domains.privacy.email_references import requested
from feedmill.domains.privacy.eraser import DELETED, Erasure, is_due, is_erased, to_classify
from feedmill.domains.privacy.params import ErasureParams
from feedmill.domains.privacy.people import Directory, Subject, moment, user_of
from feedmill.domains.privacy.receipts import Receipts
from feedmill.engine.feed import Page, Report, Run, Slice, Work, cut
from feedmill.engine.plan.plan import Summary
from feedmill.engine.result import RunResult
from feedmill.model.errors import BadInput, Conflict, FeedmillError, Refused, ThresholdExceeded
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import mongo_errors

Erase = Run[ErasureParams]
SUBJECTS = TypeAdapter(list[Subject])
# People for each file of the plan, for each round trip, and for each lane.
PAGE, ROUND_TRIP, LANE = 1000, 100, 250
HELD = "The person is under a legal hold, so the erasure is refused until legalHold is lifted"


class ErasurePlan(Summary):
    """An erasure's plan, which holds only ids and counts. The people are listed in files beside it."""

    cutoff: datetime | None = None
    people: int = 0
    # By collection.
    records: Counter[str] = Field(default_factory=Counter)
    contested: int = 0
    # Guest records that were made after their account was deleted.
    later: int = 0
    # The users on whose records a requested email stays.
    email_left_with: set[str] = Field(default_factory=set)
    held: list[str] = Field(default_factory=list)
    unclassified: set[str] = Field(default_factory=set)
    # Deleted users of whom it cannot be told whether they are due.
    undated: int = 0
    # Fields without a rule in records that may have to be kept. With any, nobody is erased.
    to_classify: set[str] = Field(default_factory=set)

    def subjects(self, run: Erase, start: int, stop: int) -> dict[int, Subject]:
        """By their place in the plan."""
        return {
            place: subject
            for first in range(start - start % PAGE, min(stop, self.people), PAGE)
            for place, subject in enumerate(SUBJECTS.validate_json(files().read(_page(run, first))), first)
            if start <= place < stop
        }

    def save_with(self, run: Erase, subjects: list[Subject]) -> None:
        self.people = len(subjects)
        for first in range(0, len(subjects), PAGE):
            files().write(_page(run, first), SUBJECTS.dump_json(subjects[first : first + PAGE]))
        self.save(run)


class ErasureResult(RunResult):
    """Its `..._records` count people. A field that the run does not set is not shown."""

    dry_run: bool = False
    users_anonymized: int = 0
    lists_deleted: int = 0
    # Records, by collection.
    erased: dict[str, int] = Field(default_factory=dict)
    exports_deleted: int = 0
    legal_holds: int = 0
    guest_records_left: int = 0
    email_left_with: list[str] = Field(default_factory=list)
    verified: bool = False
    deleted_before: datetime | None = None
    unclassified_fields: list[str] = Field(default_factory=list)
    fields_to_classify: list[str] = Field(default_factory=list)
    receipt_id: str | None = None


def _page(run: Erase, first: int) -> str:
    return run.key(f"people/{first}.json")


@dataclass(frozen=True, kw_only=True)
class GdprDelete(PrivacyFeed[ErasureParams]):
    """The feed that erases personal data. Each of its records is a person."""

    direction: ClassVar[Literal["delete"]] = "delete"
    why_no_undo: ClassVar[str | None] = "An erasure cannot be undone: no copy is kept of what it removes"

    def plan(self, run: Erase) -> Work:
        directory, plan = self.directory(run), ErasurePlan()
        with mongo_errors():
            if run.params.on_request:
                candidates = [_requested(directory, run.params)]
            else:
                assert run.params.retention_days is not None
                plan.cutoff = datetime.now(UTC) - timedelta(days=run.params.retention_days)
                candidates = list(map(Subject, sorted(set(_due(directory, plan)))))
            work = self._plan(run, plan, candidates)
        return Work(holds=run.params.holds) if work.slices and run.params.holds else work

    def confirm(self, run: Erase, shown: Erase) -> Work:
        old = ErasurePlan.load(shown)
        plan = ErasurePlan(cutoff=old.cutoff, held=old.held, undated=old.undated)
        with mongo_errors():
            return self._plan(run, plan, list(old.subjects(shown, 0, old.people).values()))

    def _plan(self, run: Erase, plan: ErasurePlan, candidates: list[Subject]) -> Work:
        erasure = self._erasure(run, plan)
        subjects = []
        for first in range(0, len(candidates), PAGE):
            for person in erasure.read(candidates[first : first + PAGE]):
                if person.held and run.params.on_request:
                    raise Conflict(HELD, code="GDPR_LEGAL_HOLD")
                if person.held:
                    plan.held.append(str(person.user_id))
                elif not erasure.obstacle(person):
                    # A user's guest orders are found again by email, in case another user has it by then.
                    subjects.append(Subject(person.user_id) if person.user_id else person.subject)
                    plan.records.update(erasure.counts(person))
                    plan.contested += person.contested
                    plan.later += person.later
                    if run.params.on_request:
                        plan.email_left_with |= person.email_also_with
                    plan.unclassified |= unclassified(erasure.directory.map, [person], "anonymise")
                    plan.to_classify |= unclassified(erasure.directory.map, [person], "redact")
        if plan.to_classify:
            ErasurePlan(to_classify=plan.to_classify).save(run)
            return Work()
        plan.save_with(run, subjects)
        if run.params.dry_run:
            return Work()
        slices = list(cut(0, "people", plan.people, run.params.chunk_size, ROUND_TRIP))
        # One failed person fails a whole chunk, so `report` applies the threshold, counting people.
        return Work(slices, lanes=plan.people // LANE, tolerated=plan.people)

    def _erasure(self, run: Erase, plan: ErasurePlan) -> Erasure:
        return Erasure(self.directory(run), Receipts(run), plan.cutoff)

    def apply(self, run: Erase, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        plan = ErasurePlan.load(run)
        with mongo_errors():
            reasons = self._erasure(run, plan).erase(plan.subjects(run, part.start, part.stop))
        if reasons:
            # The others in the chunk are erased. Raising makes the lane, and a retry, try the chunk again.
            raise Refused(reasons[0])
        return {}

    def report(self, run: Erase, slices: Sequence[Slice]) -> Report:
        plan, dry_run = ErasurePlan.load(run), run.params.dry_run
        if plan.to_classify:
            refusal = BadInput(
                f"{to_classify(plan.to_classify)}. Nothing was erased", code="GDPR_UNCLASSIFIED_FIELD"
            )
            return Report(ErasureResult(fields_to_classify=sorted(plan.to_classify)), failure=refusal)
        outcomes: Counter[str] = Counter({"ERASED": plan.people} if dry_run else {})
        records = plan.records if dry_run else Counter(dict.fromkeys(plan.records, 0))
        held, exports, reason = list(plan.held), set(), None
        with mongo_errors():
            for receipt in Receipts(run).find():
                outcomes[receipt["status"]] += 1
                reason = reason or receipt.get("reason")
                if receipt["status"] == "ERASED":
                    records.update(receipt["records"])
                    exports.update(receipt["exports"])
                elif receipt["status"] == "HELD":
                    held.append(receipt["userId"] or "a guest")
        total, erased, failed = plan.people + len(plan.held), outcomes["ERASED"], outcomes["FAILED"]
        result = ErasureResult(
            total_records=total,
            failed_records=failed,
            skipped_records=total - erased - failed,
            dry_run=dry_run,
            users_anonymized=records[self.data_map().users.name],
            lists_deleted=records["lists"],
            erased=dict(records),
            exports_deleted=len(exports),
            legal_holds=len(held),
            guest_records_left=plan.contested + plan.later,
            email_left_with=sorted(plan.email_left_with),
            verified=not dry_run and erased + outcomes["HELD"] + outcomes["RESTORED"] == plan.people,
            deleted_before=plan.cutoff,
            unclassified_fields=sorted(plan.unclassified),
            warnings=list(_warnings(plan, held, outcomes["RESTORED"])),
        )
        if run.params.on_request and not dry_run:
            result.receipt_id = Receipts(run).id(0) if outcomes else None
        failure: FeedmillError | None = None
        if held and run.params.on_request:
            failure = Conflict(HELD, code="GDPR_LEGAL_HOLD")
        elif failed and (run.params.on_request or run.strict or failed > total * run.error_threshold / 100):
            failure = ThresholdExceeded(f"{failed:,} of {total:,} people could not be erased: {reason}")
        return Report(result, failure=failure)

    def errors(self, run: Erase, page: int, size: int, cause: int | None = None) -> Page:
        with mongo_errors():
            failed = sorted(Receipts(run).find(status="FAILED"), key=lambda receipt: receipt["place"])
        about = {"entity": "users", "sheet": None, "row": None, "column": "store"}
        items = [
            about | {"key": one["userId"], "message": f"{one['userId'] or 'A guest'}: {one['reason']}"}
            for one in failed
        ]
        return Page(items[(page - 1) * size : page * size], len(items))

    def changes(
        self, run: Erase, page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        """Who is erased. The values are personal, so none is shown."""
        if entity not in (None, "users") or action not in (None, "delete"):
            return Page()
        plan = ErasurePlan.load(run)
        subjects = plan.subjects(run, (page - 1) * size, page * size).values()
        about = {"entity": "users", "action": "delete", "sheet": None, "row": None, "fields": ()}
        return Page([about | {"key": {"userId": one.user_id}} for one in subjects], plan.people)


def _requested(directory: Directory, params: ErasureParams) -> Subject:
    """A user whose records are all gone may still have an export."""
    user = Subject(params.user_id)
    if params.email is None and any(export_register.of(directory, directory.read([user], holders=()))):
        return user
    return requested(directory, params).subject


def _due(directory: Directory, plan: ErasurePlan) -> Iterator[str]:
    """Dates are compared here, since they may be stored as text with any offset."""
    assert plan.cutoff
    users = directory.map.users
    deleted = {STATUS: {"$regex": rf"^\s*{DELETED}\s*$", "$options": "i"}}
    for user in directory.find(
        users, deleted, projection=[TENANT, users.user_field, STATUS, DELETED_AT, ERASED_AT]
    ):
        if is_erased(user):
            continue
        if not (user_id := user_of(users, user)) or not moment(user.get(DELETED_AT)):
            plan.undated += 1
        elif is_due(user, plan.cutoff):
            yield user_id


def _warnings(plan: ErasurePlan, held: list[str], restored: int) -> Iterator[str]:
    if plan.unclassified:
        yield f"Not classified in the map, and treated as personal: {listed(plan.unclassified)}"
    if held:
        yield f"Not erased, because of a legal hold: {listed(held)}"
    if restored:
        yield f"{restored:,} users were restored after the plan was made, and were left alone"
    if plan.contested:
        yield f"{plan.contested:,} guest records were left alone: another user has the same email"
    if plan.later:
        yield f"{plan.later:,} guest records were left alone: they were made after the account was deleted"
    if plan.email_left_with:
        yield (
            f"The email stays on records that belong to {listed(plan.email_left_with)}. "
            "If that is the same person, erase them by userId too"
        )
    if plan.undated:
        yield f"{plan.undated:,} deleted users were left alone: they lack a userId or a date in deletedAt"
