"""Correct a run's bad cells in place: a new run imports its error file with those cells changed."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from feedmill.control.actor import Actor
from feedmill.control.definitions.chain_links import JOB_ONLY
from feedmill.control.definitions.parameters import HOLDS
from feedmill.control.orchestrator import Orchestrator
from feedmill.control.runs.commands.start import execute, runnable
from feedmill.control.runs.state.linked_runs import standing_undos
from feedmill.control.runs.state.record import RunState
from feedmill.control.transfers import uploads
from feedmill.engine.file_feed import FileFeed
from feedmill.engine.plan.plan import Plan
from feedmill.engine.report.corrections import BadCell, Correction, ErrorFile
from feedmill.model.errors import Conflict
from feedmill.stores.files import files

# The API server reads the error file itself, so that must be small.
MAX_ROWS = 5000
MAX_BYTES = 10_000_000


def _refusal(why: str) -> Conflict:
    return Conflict(why, code="BATCH_NOT_CORRECTABLE")


def _error_file(actor: Actor, state: RunState) -> tuple[str, ErrorFile]:
    """The name and rows of the error file of a run whose good rows are in."""
    actor.require(state.feed.privilege)
    if state.feed.direction != "import":
        raise _refusal("This run has no file to correct. Import its error file, or start it again")
    if state.status != "COMPLETED" or state.dry_run or standing_undos([state]):
        raise _refusal("Only the bad rows would be imported, and this run's good rows are not in")
    plan = Plan.load(state.run) if isinstance(state.feed, FileFeed) and state.planned else None
    if not isinstance(state.feed, FileFeed) or not plan or not plan.error_file:
        raise _refusal("This run has no bad rows to correct")
    if plan.failed_rows > MAX_ROWS or (files().size(plan.error_file) or 0) > MAX_BYTES:
        raise _refusal("There are too many bad rows to correct in place. Download the error file instead")
    source = state.feed.intake(state.run, plan.model_copy(update={"source": plan.error_file})).source
    return PurePosixPath(plan.error_file).name, ErrorFile(plan, source)


def bad_cells(actor: Actor, state: RunState) -> list[BadCell]:
    return _error_file(actor, state)[1].bad_cells()


def correct(
    orchestrator: Orchestrator,
    actor: Actor,
    state: RunState,
    corrections: Sequence[Correction],
    server: str,
    *,
    dry_run: bool,
) -> RunState:
    name, error_file = _error_file(actor, state)
    actor.require("uploadBatchFile")
    runnable(actor.tenant, state.batch_id, state.job_id)
    with TemporaryDirectory() as folder:
        error_file.write_corrected(corrections, path := Path(folder, "corrected"))
        content = path.read_bytes()
    upload = uploads.create_upload(actor, uploads.NewUpload(file_name=name, file_size=len(content)), server)
    files().write(upload.s3_key, content)
    # The file is read as its source was, and held as the job holds any file.
    left_to_job = ("fetchFrom", *HOLDS, *JOB_ONLY)
    kept = {name: value for name, value in state.job_config.items() if name not in left_to_job}
    changed = {
        "fileUrl": upload.file_url,
        "encoding": "utf-8",
        "dryRun": dry_run,
        # The rows are as old as their source, and must not replace a newer file's unasked.
        "asOf": (state.as_of or state.start_time).isoformat(),
        # Rows that are still bad must not keep the corrected ones out.
        "errorThreshold": 100,
        "tolerationPolicy": "LENIENT",
    }
    return execute(orchestrator, actor, state.batch_id, state.job_id, kept | changed)
