"""Ctrl-C always ends a command as a KeyboardInterrupt, wherever it lands."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_SECONDS = 0.01


@contextmanager
def interruptible() -> Iterator[None]:
    """Compiled code and imports turn the interrupt into other errors, which are turned back.
    Destructors and callbacks print it and carry on, so there it is sent again."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed, report = threading.Event(), sys.unraisablehook

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def send_again(lost: "sys.UnraisableHookArgs") -> None:
        if not pressed.is_set():
            report(lost)
        elif lost.exc_type is KeyboardInterrupt:
            retry = threading.Timer(_RETRY_SECONDS, interrupt_main)
            retry.daemon = True
            retries.append(retry)
            retry.start()

    retries: list[threading.Timer] = []
    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = send_again
    try:
        yield
    except Exception:
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = report
        signal.signal(signal.SIGINT, signal.default_int_handler)
