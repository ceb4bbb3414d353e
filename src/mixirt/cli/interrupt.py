"""Ctrl-C stops the program promptly and quietly, whatever it is doing."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
_GRACE = 2.0  # seconds in which to stop workers and remove drafts


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """A library may swallow the interrupt, turn it into another error, or wait on a thread that compiles."""
    pressed = threading.Event()

    def stop(*_: object) -> None:
        if pressed.is_set():
            return  # a second press must not cut the tidying short
        pressed.set()
        sys.unraisablehook = lambda _: None
        threading.excepthook = lambda _: None
        deadline = threading.Timer(_GRACE, _leave)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        if pressed.is_set():
            print("Interrupted.", file=sys.stderr)
            sys.exit(INTERRUPTED)


def _leave() -> None:
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # the progress line hid the cursor
    os._exit(INTERRUPTED)
