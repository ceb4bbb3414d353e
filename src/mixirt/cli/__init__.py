"""The command line. Nothing heavy is imported until a command runs, so help comes at once."""

import gc
import sys

from mixirt.cli.interrupt import prompt_interrupts


def main() -> None:
    # Looking for cycles among the objects that imports create was a third of a small run.
    gc.set_threshold(200_000)
    with prompt_interrupts():
        from mixirt.cli.app import run

        status = run(sys.argv[1:])
    gc.freeze()  # and looking again at exit, a tenth
    sys.exit(status)
