"""Starting runs, waiting for them, and reading records."""

import logging
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from feedmill.client.api import PAGE_SIZE, Api, FilePath, Resource, job_route, route, run_route
from feedmill.client.run import Run, RunFailed, RunHeld
from feedmill.model.errors import FeedmillError, Transient, UsageError

if TYPE_CHECKING:
    import pandas

log = logging.getLogger("feedmill.client")

Parameters = Mapping[str, Any] | None
EXPORT_FORMATS = {".xlsx": "xlsx", ".zip": "csv"}
# How many seconds a server may be away, as during a restart, before we stop following its run.
PATIENCE = 120
STORES = ("catalog", "inventory")


class ChangePage(NamedTuple):
    """A part of the change feed. Store `cursor` once `items` are handled, and pass it as `after` later."""

    items: list[Resource]
    cursor: str

    def frame(self) -> "pandas.DataFrame":
        """A row for each changed field."""
        from feedmill.client import frames

        return frames.changes_table(self.items)


class Client(Api):
    """Feedmill for one tenant.

    A method that starts a run waits for it, unless given `wait=False`, and then behaves as `wait` does.
    Calls that have the same `key` start one run between them.
    """

    def import_file(
        self,
        feed: str,
        file: FilePath,
        *,
        dry_run: bool = False,
        catalog: str | None = None,
        profile: str | None = None,
        parameters: Parameters = None,
        key: str | None = None,
        wait: bool = True,
    ) -> Run:
        """Check a file and import it. `feed` is catalog, categories, prices, inventory or objects."""
        ready = self.feed(feed, "import")
        given = _with(parameters, catalogId=catalog, profile=profile, dryRun=dry_run or None)
        return self.run_job(ready["batchId"], ready["jobId"], given, file=file, key=key, wait=wait)

    def import_frame(
        self,
        feed: str,
        frame: "pandas.DataFrame",
        *,
        name: str = "dataframe",
        dry_run: bool = False,
        catalog: str | None = None,
        profile: str | None = None,
        parameters: Parameters = None,
        key: str | None = None,
        wait: bool = True,
    ) -> Run:
        """Import a DataFrame as a file called `name`. Row N of its errors is `frame.iloc[N - 1]`."""
        from feedmill.client import frames

        with tempfile.TemporaryDirectory() as folder:
            frames.write_json_lines(frame, file := Path(folder, f"{Path(name).name}.jsonl.gz"))
            return self.import_file(
                feed,
                file,
                dry_run=dry_run,
                catalog=catalog,
                profile=profile,
                parameters=parameters,
                key=key,
                wait=wait,
            )

    def run_job(
        self,
        batch: str,
        job: str,
        parameters: Parameters = None,
        *,
        file: FilePath | None = None,
        key: str | None = None,
        wait: bool = True,
    ) -> Run:
        """Run any saved job, with `file` in place of its own."""
        path = job_route(batch, job, "execute")
        upload = self.upload(file, checksum=bool(key)) if file else {}

        def start(file_url: str | None) -> Run:
            return self._start(path, {"parameters": _with(parameters, fileUrl=file_url)}, key, wait)

        try:
            return start(upload.get("fileUrl"))
        except FeedmillError as error:
            if not (upload and error.code == "IDEMPOTENCY_KEY_REUSED" and error.details):
                raise
            # Each upload has a new fileUrl, so the server takes even the same file for another request.
            earlier = self._upload_of(self.run(error.details["runRequestId"]))
            if earlier["metadata"] != upload["metadata"]:
                raise
        return start(earlier["fileUrl"])

    def _upload_of(self, run: Run) -> Resource:
        # A fileUrl ends in the upload's id and the file's name.
        return dict(self.get(route("batch-uploads", run["jobConfig"]["fileUrl"].split("/")[-2])))

    def edit(
        self,
        entity: str,
        where: str,
        set: Mapping[str, str] | None = None,
        *,
        release: Sequence[str] | None = None,
        timezone: str | None = None,
        dry_run: bool = False,
        store: str | None = None,
        catalog: str | None = None,
        parameters: Parameters = None,
        key: str | None = None,
        wait: bool = True,
    ) -> Run:
        """Give each field in `set` its formula's value, in the records for which `where` is true."""
        body = _with({"entity": entity, "where": where}, set=set, release=release, timezone=timezone)
        body = _with(body, dryRun=dry_run or None, store=store, catalogId=catalog, parameters=parameters)
        return self._start("/edits", body, key, wait)

    def rollback(
        self,
        to: str,
        *,
        store: str = "catalog",
        catalog: str | None = None,
        dry_run: bool = False,
        key: str | None = None,
        wait: bool = True,
    ) -> Run:
        """Take back all that runs have written since the ISO time `to`."""
        body = {"to": to, "store": store, "catalogId": catalog, "dryRun": dry_run}
        return self._start("/rollbacks", body, key, wait)

    def export(self, feed: str, file: FilePath, parameters: Parameters = None) -> Run:
        """Save catalog or inventory as .xlsx or .zip, or a channel's file, which is not published."""
        run = self.wait(self.start_export(feed, file, parameters))
        self.download(run.result["downloadUrl"], export_path(run, file))
        return run

    def start_export(self, feed: str, file: FilePath, parameters: Parameters = None) -> Run:
        """Start an export in the format that suits the name of `file`."""
        # For each name: its feed, and the parameters for each ending.
        ways: dict[str, tuple[Resource, dict[str, Resource]]] = {}
        for each in self.items("/feeds"):
            if "channels" in each:
                ways |= {one["name"]: (each, _channel_endings(one)) for one in each["channels"]}
            elif each["direction"] == "export":
                ways[each["name"]] = (each, {end: {"format": name} for end, name in EXPORT_FORMATS.items()})
        if feed not in ways:
            raise UsageError(f"The feed {feed!r} is not one of {', '.join(ways)}")
        ready, endings = ways[feed]
        if not (ending := next(filter(Path(file).name.lower().endswith, endings), None)):
            plain = (each for each in endings if not each.endswith(".gz"))
            raise UsageError(f"'{Path(file).name}' must end in {' or '.join(plain)}")
        chosen = _with(parameters, **endings[ending])
        return self.run_job(ready["batchId"], ready["jobId"], chosen, wait=False)

    def approve(
        self, run: Run | str, comment: str | None = None, *, accept_holds: bool = False, wait: bool = True
    ) -> Run:
        """Apply the plan of a dry run or a held run. One with holds raises RunHeld, unless `accept_holds`."""
        run = self.run(run)
        if run.holds and run.is_undecided and not accept_holds:
            raise RunHeld(run)
        return self._act(run, "approve", {"comment": comment}, wait)

    def reject(self, run: Run | str, comment: str | None = None) -> Run:
        """Drop the plan of a dry run or a held run."""
        return self._act(run, "reject", {"comment": comment}, wait=False)

    def undo(self, run: Run | str, *, dry_run: bool = False, wait: bool = True) -> Run:
        """Reverse a run, as a new run."""
        return self._act(run, "undo", {"dryRun": dry_run}, wait)

    def retry(self, run: Run | str, *, wait: bool = True) -> Run:
        """Apply what a failed or stopped run left undone."""
        return self._act(run, "retry", {}, wait)

    def stop(self, run: Run | str) -> Run:
        """Stop a run. What it has applied stays."""
        return self._act(run, "stop", {}, wait=False)

    def run(self, run: Run | str) -> Run:
        """A run as it is now."""
        return Run(self.get(route("runs", run if isinstance(run, str) else run.id)))

    def watch(self, run: Run) -> Iterator[Run]:
        """The run again and again, until it has ended or waits for approval."""
        began = heard = time.monotonic()
        while True:
            try:
                yield (run := self.run(run))
                if not run.is_active:
                    return
                heard = time.monotonic()
            except Transient:
                if time.monotonic() - heard > PATIENCE:
                    raise
            # A short run is seen to end at once, and a long one is asked about once a second.
            time.sleep(min(0.1 + (time.monotonic() - began) / 30, 1))

    def wait(self, run: Run, timeout: float | None = None) -> Run:
        """The run once it has completed, maybe with rejected rows.

        Raises RunHeld or RunFailed if it does not complete. After a TimeoutError, the run goes on.
        """
        began, seen = time.monotonic(), run
        for seen in self.watch(run):
            if seen.is_active and timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"Run {seen.id} is still {seen.status} after {timeout:g} s")
        if seen.status != "COMPLETED":
            raise RunHeld(seen) if seen.is_held else RunFailed(seen)
        if seen.rejected:
            log.warning("Run %s rejected %d rows. errors(run) lists them", seen.id, seen.rejected)
        return seen

    def preview(self, run: Run | str, *, limit: int | None = None) -> "pandas.DataFrame":
        """What a run changes: a row for each field, before and after. `limit` counts records."""
        from feedmill.client import frames

        return frames.changes_table(self.items(run_route(self.run(run), "changes"), limit))

    def errors(self, run: Run | str, *, limit: int | None = None) -> "pandas.DataFrame":
        """What is wrong with a run's rejected rows: a row for each error."""
        from feedmill.client import frames

        errors = self.items(run_route(self.run(run), "errors"), limit)
        return frames.table(errors, ["sheet", "row", "column", "value", "message"])

    def records(
        self,
        entity: str,
        filters: Mapping[str, object] | None = None,
        *,
        search: str | None = None,
        store: str | None = None,
        catalog: str | None = None,
        limit: int | None = None,
    ) -> "pandas.DataFrame":
        """Stored records. Numbers are Decimals, and the rest is text, as an export writes it."""
        from feedmill.client import frames

        found = self.iter_records(entity, filters, search=search, store=store, catalog=catalog, limit=limit)
        items = list(found)
        # Both stores have `skus`. Unless one is named, the catalog's are meant.
        entities = [
            each for name in ([store] if store else STORES) for each in self.feed(name, "import")["entities"]
        ]
        columns = next(each["columns"] for each in entities if each["name"] == entity)
        numbers = [column["name"] for column in columns if column["kind"] == "number"]
        return frames.table(items, [column["name"] for column in columns], numbers)

    def iter_records(
        self,
        entity: str,
        filters: Mapping[str, object] | None = None,
        *,
        search: str | None = None,
        store: str | None = None,
        catalog: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Resource]:
        """Stored records in key order, as dicts of text. A filter of None or "" finds the blank values."""
        # Empty values are not sent. The server trims a space to the blank that is meant.
        query = {name: " " if value in (None, "") else value for name, value in (filters or {}).items()}
        query |= {"q": search, "store": store, "catalogId": catalog}
        left = sys.maxsize if limit is None else limit
        while left > 0:
            page = self.get(route("records", entity), **query | {"pageSize": min(left, PAGE_SIZE)})
            yield from page["items"]
            left = left - len(page["items"]) if page["next"] else 0
            query["cursor"] = page["next"]

    def changes(
        self,
        after: str | None = None,
        *,
        entity: str | None = None,
        catalog: str | None = None,
        limit: int | None = None,
        poll_interval: float | None = None,
    ) -> Iterator[ChangePage]:
        """What runs have written since the cursor `after`, oldest first. `after="latest"` starts from now.

        It yields at least one page, which may be empty, and ends at the present. With `poll_interval` it
        goes on, and asks for more every so many seconds.
        """
        left = sys.maxsize if limit is None else limit
        while size := min(left, PAGE_SIZE):
            page = self.get("/changes", after=after, entity=entity, catalogId=catalog, pageSize=size)
            if page["items"] or page["next"] != after or poll_interval is None:
                yield ChangePage(page["items"], page["next"])
            after, left = page["next"], left - len(page["items"])
            if len(page["items"]) < size:
                if poll_interval is None:
                    return
                time.sleep(poll_interval)

    def feed(self, name: str, direction: str) -> Resource:
        """A feed by its short name, with the ids of the tenant's ready batch and job."""
        feeds = {feed["name"]: feed for feed in self.items("/feeds") if feed["direction"] == direction}
        if name not in feeds:
            raise UsageError(f"The feed {name!r} is not one of {', '.join(feeds)}")
        return feeds[name]

    def _start(self, path: str, body: Resource, key: str | None, wait: bool) -> Run:
        # With a key, a request whose reply was lost can be sent again.
        reply = self.call("POST", path, body, idempotency_key=key or uuid.uuid4().hex)
        # Some routes answer with only the run's ids.
        run = Run(reply) if "jobConfig" in reply else self.run(reply["runRequestId"])
        return self.wait(run) if wait else run

    def _act(self, run: Run | str, action: str, body: Resource, wait: bool) -> Run:
        """The run that results: the same one, or a new one of the same job."""
        result = Run(self.post(run_route(self.run(run) if isinstance(run, str) else run, action), body))
        return self.wait(result) if wait else result


def _channel_endings(channel: Resource) -> dict[str, Resource]:
    """The parameters of a one-off run, for each ending that the file's name may have."""
    formats = {f".{name}": name for name in channel["formats"]}
    formats |= {".txt": "tsv"} if ".tsv" in formats else {}
    return {
        ending + packed: {"channel": channel["name"], "format": name, "gzip": bool(packed), "publish": False}
        for ending, name in formats.items()
        for packed in ("", ".gz")
    }


def export_path(run: Run, file: FilePath) -> Path:
    """Where an export is saved. A channel's file that had to be split is a zip, whatever was asked for."""
    is_zip = run.result["downloadUrl"].partition("?")[0].endswith(".zip")
    return Path(file).with_suffix(".zip") if is_zip and "channel" in run.result else Path(file)


def _with(given: Parameters, **named: object) -> Resource:
    return {**(given or {}), **{name: value for name, value in named.items() if value is not None}}
