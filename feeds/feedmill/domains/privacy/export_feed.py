"""A person's data as a workbook and as JSON. Two branches read it side by side, and a step joins them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import ClassVar, Literal

from feedmill.domains.privacy import export_register
from feedmill.domains.privacy.base_feed import PrivacyFeed, listed, operators_file, unclassified
from feedmill.domains.privacy.data_map import INTERNAL, DataMap, Keep
from feedmill.domains.privacy.disclosure import Disclosure
from feedmill.domains.privacy.email_references import requested
from feedmill.domains.privacy.params import PersonExportParams, PrivacySettings
from feedmill.domains.privacy.people import Subject
from feedmill.domains.privacy.workbook import sheets
from feedmill.engine.feed import Report, Run, Slice, Work
from feedmill.engine.plan.plan import Summary
from feedmill.engine.result import RunResult
from feedmill.formats.xlsx.writer import write_xlsx
from feedmill.stores.files import files
from feedmill.stores.mongo.connection import Document, mongo_errors

Export = Run[PersonExportParams]
PARTS = f"{export_register.FOLDER}/parts"
FILES = {
    "downloadUrl": f"{export_register.FOLDER}/gdpr-export.xlsx",
    "jsonUrl": f"{export_register.FOLDER}/gdpr-export.json",
}
BRANCHES = ("user", "orders")


class ExportPlan(Summary):
    subject: Subject
    unclassified: list[str]
    warnings: list[str]


class PersonExportResult(RunResult):
    user_id: str | None
    # Records, by collection.
    exported: dict[str, int]
    unclassified_fields: list[str]


@dataclass(frozen=True, kw_only=True)
class GdprExport(PrivacyFeed[PersonExportParams]):
    """The feed that exports all of one person's data."""

    default_notice: str

    direction: ClassVar[Literal["export"]] = "export"

    def plan(self, run: Export) -> Work:
        directory = self.directory(run)
        with mongo_errors():
            person = requested(directory, run.params)
        unknown = sorted(
            set().union(*(unclassified(directory.map, [person], how) for how in ("anonymise", "redact")))
        )
        withheld: set[str] = set()
        for disclosure in map(Disclosure, self.directory(run, only_hiding=True).map.holders):
            for record in person[disclosure.holder]:
                disclosure.of(record)
            withheld |= disclosure.withheld
        warnings = []
        if unknown:
            warnings.append(f"Not classified in the map, and treated as personal: {listed(unknown)}")
        if withheld:
            warnings.append(f"Values that look like secrets were left out of: {listed(withheld)}")
        if person.contested:
            warnings.append(
                f"{person.contested:,} guest records were left out: another user has the same email"
            )
        if not PrivacySettings().gdpr_notice:
            warnings.append("The Article 15 notice is a general one; FEEDMILL_GDPR_NOTICE names your own")
        plan = ExportPlan(subject=person.subject, unclassified=unknown, warnings=warnings)
        plan.save(run)
        return Work([*(Slice(0, branch, 0, 1) for branch in BRANCHES), Slice(1, "files", 0, 1)], lanes=2)

    def apply(self, run: Export, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        subject = ExportPlan.load(run).subject
        with mongo_errors():
            export_register.register(run, subject)
            export_register.check(run)
            if part.step in BRANCHES:
                counts = {}
                files().write(_part(run, part.step), json.dumps(self._read(run, subject, part.step)).encode())
            else:
                counts = self._join(run, subject)
            export_register.check(run)
        return counts

    def _read(self, run: Export, subject: Subject, branch: str) -> dict[str, list[Document]]:
        # Only the operator's map can have something shown that looks like a secret.
        directory = self.directory(run, only_hiding=True)
        users, orders, others = directory.map.users, directory.map.orders, directory.map.others
        (person,) = directory.read([subject], others if branch == "user" else [orders])
        if not person[users]:
            # A guest has no user record, and is known by an email alone.
            person[users].extend({str(users.email_field): email} for email in person.emails)
        holders = [users, *others] if branch == "user" else [orders]
        return {holder.name: list(map(Disclosure(holder).of, person[holder])) for holder in holders}

    def _join(self, run: Export, subject: Subject) -> dict[str, int]:
        data: dict[str, list[Document]] = {}
        for branch in BRANCHES:
            # An attempt that ended has removed its parts.
            stored = files().size(_part(run, branch)) is not None
            data |= (
                json.loads(files().read(_part(run, branch))) if stored else self._read(run, subject, branch)
            )
        data_map = self.data_map()
        tables = sheets(data_map, data)
        with files().writing(run.key(FILES["downloadUrl"])) as path:
            write_xlsx(tables, path)
        notice = PrivacySettings().gdpr_notice
        document = {
            "exportedAt": f"{datetime.now(UTC):%FT%TZ}",
            "userId": subject.user_id,
            "article15Notice": operators_file(notice, "FEEDMILL_GDPR_NOTICE")
            if notice
            else self.default_notice,
            "keptAfterErasure": _kept(data_map),
            "data": data,
        }
        files().write(run.key(FILES["jsonUrl"]), json.dumps(document, indent=2, ensure_ascii=False).encode())
        rows = sum(batch.num_rows for table in tables for batch in table.batches)
        return {"rows": rows} | {f"records:{name}": len(records) for name, records in data.items()}

    def report(self, run: Export, slices: Sequence[Slice]) -> Report:
        files().delete(run.key(PARTS))
        plan = ExportPlan.load(run)
        counts = next((part.counts for part in slices if part.step == "files" and part.state == "done"), {})
        records = {name.partition(":")[2]: count for name, count in counts.items() if name != "rows"}
        result = PersonExportResult(
            total_records=counts.get("rows", 0),
            user_id=plan.subject.user_id,
            exported=records,
            unclassified_fields=plan.unclassified,
            warnings=plan.warnings,
        )
        return Report(result, {link: run.key(name) for link, name in FILES.items()} if counts else {})


def _part(run: Export, branch: str) -> str:
    return run.key(f"{PARTS}/{branch}.json")


def _kept(data_map: DataMap) -> dict[str, list[str]]:
    """The fields that an erasure leaves, by reason."""
    kept: dict[str, list[str]] = {}
    for holder in data_map.holders:
        for path, rule in holder.rules.items():
            if isinstance(rule, Keep) and rule is not INTERNAL:
                kept.setdefault(rule.keep, []).append(f"{holder.name}.{path}")
    return kept
