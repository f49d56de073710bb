"""Makes a fork wait for the decoders at work, whose locks a child would find held for ever."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_gate, _idle = threading.Lock(), threading.Condition()
_decoding: set[int] = set()
"""The threads that are inside `without_forks`."""


@contextmanager
def without_forks() -> Iterator[None]:
    """Keep the process from forking during a block. Several threads may be inside at once."""
    if (thread := threading.get_ident()) in _decoding:
        yield
        return
    try:
        with _gate:
            _decoding.add(thread)
        yield
    finally:
        with _idle:
            _decoding.discard(thread)
            _idle.notify_all()


def _before_fork() -> None:
    _gate.acquire()
    with _idle:
        _idle.wait_for(lambda: _decoding <= {threading.get_ident()})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_gate.release, after_in_child=_gate.release
    )
