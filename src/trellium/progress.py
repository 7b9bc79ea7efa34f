"""Progress on standard error, shown only when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def progress_bar(
    label: str, total: int | None, unit: str, *, show: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yield `advance(steps, note)`, which moves the bar and sets the note beside it."""
    if not (show and on_terminal()):
        yield lambda steps, note: None
        return

    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=f" {unit}", leave=False, delay=0.2) as bar:

        def advance(steps: int, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(steps)

        yield advance
