"""Whatever its arguments, an op gives a result or raises an exception."""

import re
import subprocess
import sys

import bad_calls


def test_no_call_crashes_or_hangs():
    done = subprocess.run([sys.executable, bad_calls.__file__], capture_output=True, text=True, check=False)
    summary = re.fullmatch(r"(\d+) ops, (\d+) calls, (\d+) results\n", done.stdout)
    assert summary, done.stdout + done.stderr
    ops, calls, results = map(int, summary.groups())
    # Calls that were all refused at the door would have tested nothing.
    assert ops > 900 and calls / 4 < results < calls * 3 / 4
