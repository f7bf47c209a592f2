"""Follows a page of the docs as a reader would.

Each `sh` block is run, unless a `<!-- not run … -->` comment is above it. A command exits with 0, or as its
comment says: `# exits with 3`. `RUN` stands for the latest run that was printed. The lines of a `text` block
must be in what the block before it printed, where `…` stands for any text.
"""

import os
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

from feedmill.cli.demo import SAMPLES

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^(<!-- not run.*\n)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)
PRINTED_RUN = re.compile(r"feedmill runs (?:approve|undo) (\S+)")


def follow(page, feedmill, folder, replacing):
    """Gives what each command printed. `replacing` puts the test's names in the place of the page's.

    `feedmill(command, exit_code, env)` runs one. `folder` stands in for the checkout, and gets the samples.
    """
    text = (ROOT / page).read_text().replace("\\\n", "")
    for old, new in replacing.items():
        assert old in text, f"{page} no longer has {old}"
        text = text.replace(old, new)
    shutil.copytree(SAMPLES, folder / "feeds/feedmill/samples")
    env, printed, block_start = {}, [], 0
    with chdir(folder):
        for not_run, language, block in BLOCK.findall(text):
            if language == "sh" and not not_run:
                block_start = len(printed)
                for line in block.splitlines():
                    _type(line, feedmill, env, printed)
            elif language == "text":
                _expect(block, "".join(printed[block_start:]))
    return printed


def _type(line, feedmill, env, printed):
    match shlex.split(line, comments=True):
        case ["cd", path]:
            os.chdir(path)
        case ["export", assignment]:
            env.update([assignment.split("=")])
        case ["feedmill", *words]:
            words = [PRINTED_RUN.findall("".join(printed))[-1] if word == "RUN" else word for word in words]
            stated = re.search(r"# exits with (\d)", line)
            printed.append(feedmill(shlex.join(words), int(stated[1]) if stated else 0, env))
        case _:
            raise AssertionError(f"This line cannot be run: {line}")


def _expect(shown, output):
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert re.search(f"^{pattern}$", output, re.MULTILINE), f"{line!r} is not in:\n{output}"


def on_stack(stack):
    """What `follow` needs to run the installed command against a real stack."""

    def feedmill(command, exit_code, env):
        done = stack.cli(*shlex.split(command), env=env)
        assert done.returncode == exit_code, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    return feedmill
