"""The command line. Nothing heavy is imported until a command runs, so help comes at once."""

import sys

from mixirt.cli.interrupt import prompt_interrupts


def main() -> None:
    with prompt_interrupts():
        from mixirt.cli.app import run

        status = run(sys.argv[1:])
    sys.exit(status)
