"""Follow a run to its end, and tell a person or a script how it went."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import typer

from feedmill.cli.output import PROGRAM, plain, print_json, say, table
from feedmill.client import Client, Resource, Run, run_route
from feedmill.client.run import RECORD_COUNTS, describe_holds

SIGNS = {"create": "+", "update": "~", "delete": "-", "protected": "="}
ERRORS_SHOWN, CHANGES_SHOWN = 10, 50


def finish(
    client: Client, run: Run, as_json: bool, errors: Path | None = None, wait: bool = True
) -> NoReturn:
    """Follow a run, report it, and exit with its code."""
    run = follow(client, run) if wait else client.run(run)
    report(client, run, as_json, errors)
    if not as_json and _can_be_undone(run):
        say(f"To undo it: {command('undo', run)}")
    raise typer.Exit(exit_code(run) if wait else 0)


def _can_be_undone(run: Run) -> bool:
    result = run.result
    wrote = any(result.get(name) for name in ("created", "updated", "deleted"))
    return wrote and "planned" in result and not run["dryRun"] and not run.is_active


def exit_code(run: Run) -> int:
    if run["status"] == "COMPLETED":
        return 3 if run.rejected else 0
    return 4 if run.is_held else 1


def follow(client: Client, run: Run) -> Run:
    """Wait for a run, with a progress bar on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    seen = run
    try:
        with Progress(
            *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as bar:
            task = bar.add_task("Starting", total=None)
            for seen in client.watch(run):
                done, total = seen.get("processedChunks") or 0, seen.get("totalChunks") or None
                text = f"{done:,} of {total:,} chunks" if total else plain(seen["status"]).capitalize()
                if waiting := seen.get("waitingFor"):
                    text = plain(waiting["message"])
                bar.update(task, description=text, completed=done, total=total)
    except BaseException:
        say(f"The run goes on without us. To end it: {command('stop', seen)}", err=True)
        raise
    return seen


def command(verb: str, run: Run) -> str:
    return f"{PROGRAM} runs {verb} {run['runRequestId']} --instance {run['instanceId']}"


def report(client: Client, run: Run, as_json: bool, errors: Path | None = None) -> None:
    result = run.result
    if as_json:
        print_json(run)
    else:
        _describe(client, run)
    link = result.get("errorFileUrl") or ""
    ending = Path(link.partition("?")[0]).suffix
    if errors and link:
        client.download(link, errors)
        advice = [f"The rejected rows are in {errors}."]
        if errors.is_file() and errors.suffix.lower() != ending.lower():
            advice.append(f"It has the imported file's format, so name it {ending} to open it.")
        # Only if the good rows were written. Otherwise the whole file must be imported again.
        if run["status"] == "COMPLETED" and not run["dryRun"] and "channel" not in result:
            advice.append("Correct them there, and import that file.")
        say(" ".join(advice), err=as_json)
    elif errors:
        say(f"There is no error file, so {errors} was not written.", err=as_json)
    elif link and not as_json:
        say(f"To get the rejected rows: {command('show', run)} --errors errors{ending}")


def _describe(client: Client, run: Run) -> None:
    result, held, dry = run.result, run.is_held, run.result.get("dryRun")
    took = f" in {run['duration']:.1f} s" if run.get("duration") else ""
    progress = f", {run.get('progress') or 0:.0f}%" if run.is_active else ""
    say(f"{run['status']}{took}{progress}: run {run['runRequestId']} of {run['jobId']}")
    for verb, file in (("Fetched", run.get("source")), ("Delivered", result.get("delivered"))):
        if file:
            say(f"{verb}: {file['path']} on {file['connection']}")
    shown: Resource = {"items": []}
    if dry or held:
        shown = client.get(run_route(run, "changes"), pageSize=CHANGES_SHOWN)
        print_changes(shown)
    if result.get("protected") and not any(each["action"] == "protected" for each in shown["items"]):
        print_changes(client.get(run_route(run, "changes"), pageSize=ERRORS_SHOWN, action="protected"))
    if not held:
        _counts(result)
    say(*(f"Warning: {warning}" for warning in result.get("warnings") or ()))
    if result.get("failedRecords") or result.get("conflicts"):
        _errors(client.get(run_route(run, "errors"), pageSize=ERRORS_SHOWN))
    say(*filter(None, [run.get("errorMessage")]))
    # The threshold error's own message already says what happened to the good rows.
    if result.get("message") and run.get("errorCode") != "BATCH_ERROR_THRESHOLD_EXCEEDED":
        say(result["message"])
    if waiting := run.get("waitingFor"):
        say(waiting["message"])
    why = "Held" if held else "Needs approval" if dry else "Was held"
    say(*describe_holds(run, why))
    if approval := run["approval"]:
        by = approval["by"] and f"by {approval['by']}"
        comment = approval["comment"] and f"({approval['comment']})"
        say(" ".join(filter(None, [approval["decision"].capitalize(), by, f"at {approval['at']}", comment])))
    if run["filesRemoved"]:
        say("Its files are gone: the export expired, or its person was erased.")
    say(*_chain(run), *_what_next(client, run))


def _chain(run: Run) -> Iterator[str]:
    if (cause := run["startedBy"]) and cause["runRequestId"]:
        yield f"Started by run {cause['runRequestId']} of {cause['jobId']}"
    elif cause:
        yield "Started because a sale began or ended"
    for following in run["nextRuns"]:
        if following["runRequestId"]:
            yield f"It started run {following['runRequestId']} of {following['jobId']}"
        else:
            yield ": ".join(filter(None, [f"It will start {following['jobId']}", following["waitingFor"]]))


def _what_next(client: Client, run: Run) -> list[str]:
    if run["appliedIn"]:
        return [f"A dry run, whose plan was applied in run {run['appliedIn']}"]
    if run["undoneIn"]:
        return [f"Undone in run {run['undoneIn']}"]
    if run.is_held:
        who = "To decide:" if _may_approve(client) else "Someone who may approve runs has to decide:"
        if run["jobConfig"].get("approval") == "second":
            who = f"Someone other than {run['triggeredBy']} has to approve it:"
        # A run that was stopped halfway may be held when it is retried.
        written = "Part of it was written earlier" if run["processedChunks"] else "Nothing was written"
        return [f"{written}. {who}", f"  {command('approve', run)}", f"  {command('reject', run)}"]
    if (
        run["dryRun"]
        and run["status"] == "COMPLETED"
        and not (run["approval"] or run.result.get("noNewFile"))
    ):
        how = command("approve", run) if _may_approve(client) else "run it again without --dry-run"
        return [f"A dry run: nothing was written. To apply it: {how}"]
    return []


def _may_approve(client: Client) -> bool:
    return "approveBatch" in client.get("/me")["privileges"]


def _counts(result: Resource) -> None:
    if "channel" in result:
        counts = {"successRecords": "listed", "failedRecords": "left out"}
        counts |= {"inactiveItems": "not active", "filteredItems": "filtered"}
        listed = ", ".join(f"{result[name]:,} {text}" for name, text in counts.items())
        say(f"Items: {listed}. {'Published' if result['published'] else 'Not published'}")
    elif "totalRecords" in result:
        rows = [f"{result.get('successRecords', 0):,} good", f"{result.get('failedRecords', 0):,} rejected"]
        if filtered := result.get("filteredRecords"):
            rows[0] += f" of which {filtered:,} filtered"
        rows += [f"{result['skippedRecords']:,} skipped"] if result.get("skippedRecords") else []
        say(f"Rows: {result['totalRecords']:,} ({', '.join(rows)})")
    if "created" in result:
        names = [name for name in RECORD_COUNTS if name in RECORD_COUNTS[:3] or result.get(name)]
        entities = {
            entity: counts
            for entity, counts in (result.get("entities") or {}).items()
            if any(counts.get(name) for name in names)
        }
        lines = entities | {"total": result} if len(entities) > 1 else entities
        counted = [
            (entity, *(f"{counts.get(name, 0):,}" for name in names)) for entity, counts in lines.items()
        ]
        if counted:
            table([("", *names), *counted], indent="  ")


def _place(item: Resource) -> str:
    return " ".join(filter(None, [item.get("sheet"), item.get("row") and f"row {item['row']}"]))


def _more(page: Resource, what: str) -> None:
    if left := page["total"] - len(page["items"]):
        say(f"  … and {left:,} more {what}")


def _errors(page: Resource) -> None:
    for error in page["items"]:
        parts = [_place(error) or error.get("skuId"), error.get("column"), error["message"]]
        say("  " + ": ".join(filter(None, parts)))
    _more(page, "errors")


def print_changes(page: Resource) -> None:
    for change in page["items"]:
        key = " ".join(f"{name}={value}" for name, value in change["key"].items() if value not in (None, ""))
        place = f" ({_place(change)})" if _place(change) else ""
        say(f"{SIGNS.get(change['action'], change['action'])} {change['entity']} {key}{place}")
        if change["action"] == "protected":
            say(*map(_protected, change["fields"]) if change["fields"] else ["    not deleted"])
            continue
        for field in change["fields"]:
            sides = {"create": ["after"], "delete": ["before"]}.get(change["action"], ["before", "after"])
            say(f"    {field['name']}: {' → '.join(_value(field[side]) for side in sides)}")
    _more(page, "changes")


def _protected(field: Resource) -> str:
    why = "pinned" if field["pinned"] else f"from {field['sender'] or 'another sender'}"
    return f"    {field['name']}: stays {_value(field['before'])} ({why}), not {_value(field['after'])}"


def _value(value: object) -> str:
    text = "(none)" if value is None else plain(value)
    return text if len(text) <= 200 else f"{text[:200]}… ({len(text):,} characters)"
