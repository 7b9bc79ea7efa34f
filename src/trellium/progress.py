"""Progress, shown only in a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY = 0.2  # seconds, so that a quick job shows nothing


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel.")


@contextmanager
def progress_bar(
    label: str, total: int | None, unit: str, *, show: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yield `advance(steps, note)`, which moves the bar and sets the note beside it."""
    if not (show and (on_terminal() or _in_notebook())):
        yield lambda steps, note: None
        return

    from tqdm import tqdm

    # A notebook paints standard error red, and needs no widget to redraw a line of text.
    stream = sys.stdout if _in_notebook() else sys.stderr
    with tqdm(
        desc=label, total=total, unit=f" {unit}", file=stream, leave=False, delay=_DELAY
    ) as bar:

        def advance(steps: int, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(steps)

        yield advance
