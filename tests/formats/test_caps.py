"""A file past a limit is refused before it can use up a small worker."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

from feedmill.formats.limits import MB
from tests.formats.files import parts, raw_workbook, save
from tests.formats.test_limits import PAST_A_LIMIT

# Past a cap, the kernel refuses memory or ends the process. Processor time does not grow with other load.
CAPPED = """
import resource, sys
from pathlib import Path
from feedmill.model.errors import BadInput
from tests.formats.files import load

resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        load(Path(path))
    except BadInput as error:
        print(error.message)
"""


def workbook_bomb(folder):
    members, sheet = parts(raw_workbook(folder, "")), "xl/worksheets/sheet1.xml"
    with zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in members.keys() - {sheet}:
            archive.writestr(name, members[name])
        with archive.open(sheet, "w") as part:
            for _ in range(600):
                part.write(b" " * MB)
    return folder / "bomb.xlsx"


def test_the_worst_files_are_refused_within_half_a_gigabyte_and_twenty_seconds(programs, tmp_path):
    cases = {name: PAST_A_LIMIT[name] for name in ("zip bomb", "far cell", "wide header", "sparse")}
    cases["workbook bomb"] = workbook_bomb, "unpacks to 600 MB"
    cases["one line"] = lambda at: save(at, "😀" + "x" * 99 * MB), "row longer than the limit"
    paths = []
    for name, (make, _) in cases.items():
        (tmp_path / name).mkdir()
        paths.append(make(tmp_path / name))
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for (_, wanted), said in zip(cases.values(), done.stdout.splitlines(), strict=True):
        assert re.search(wanted, said)
