import io
import threading
import time

import pytest

from assocmem import progress


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.written = lambda: is_terminal, threading.Event()

    def flush(self):
        self.written.set()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_the_outermost_long_call_reports_and_only_to_a_person(monkeypatch, is_terminal):
    monkeypatch.setattr("sys.stderr", screen := Screen(is_terminal))
    with progress.progress_bar("quick", 4) as show:
        show(4)
    monkeypatch.setattr(progress, "_DELAY", 0.05)
    with progress.progress_bar("outer", 4) as show, progress.progress_bar("inner"):
        show(1)
        assert screen.written.wait(20 if is_terminal else 0.2) == is_terminal
    text = screen.getvalue()
    assert ("outer: [#####...............]  25%" in text and text.endswith(" \r")) == is_terminal
    assert "inner" not in text and "quick" not in text


def test_a_terminal_that_closes_stops_neither_the_work_nor_later_bars(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0.0)
    for _ in range(2):
        monkeypatch.setattr("sys.stderr", screen := Screen(True))
        with progress.progress_bar("long"):
            assert screen.written.wait(20)
            screen.close()
            time.sleep(2 * progress._INTERVAL)
