"""Where the training loop's counting is done: by default, on this machine's threads."""

from collections.abc import Callable

from trellium.learning.climbing import Plan, Run
from trellium.learning.corpus import Corpus, Counter, count_shards
from trellium.learning.counts import Counts
from trellium.model import HMM
from trellium.parameters import Rules

Report = Callable[[Run], None]


class Threads:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    def count(self, counter: Counter, model: HMM, rules: Rules) -> Counts:
        return count_shards(counter, model, self.corpus.shards, rules)

    def climb_all(self, plan: Plan, starts: range, begun: Run | None, report: Report) -> None:
        """Finish the runs in order. The first of them may have been `begun` already."""
        for number in starts:
            report(plan.climb(begun or plan.start(number), self.count, report))
            begun = None
