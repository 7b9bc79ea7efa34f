"""The numbers of one model, or of several side by side, without their names."""

from numpy.typing import ArrayLike

from trellium.arrays import read_only
from trellium.components import Component
from trellium.emissions import Emissions
from trellium.emissions.support import Observations, Support
from trellium.inference.lattice import Chain, Lattice
from trellium.parameters import Probabilities
from trellium.transitions import Transitions


class Stack(Component):
    """S models of K states. Their families' parameters have S x K rows, model after model.

    This is what training takes from step to step. `support` is that of one model's emissions.
    """

    start = Probabilities("S x K")
    side_by_side = True

    def __init__(
        self, start: ArrayLike, transitions: Transitions, emissions: Emissions, support: Support
    ) -> None:
        self.start = start
        self.transitions, self.emissions, self.support = transitions, emissions, support

    def chain(self, one_matrix: bool = False) -> Chain:
        """`one_matrix` says that all the models have the same transitions."""
        models, states = self.start.shape
        matrices = read_only(self.transitions.matrix()).reshape(models, states, states)
        endings = self.transitions.endings()
        end = None if endings is None else read_only(endings).reshape(models, states)
        return Chain(self.start, matrices[:1] if one_matrix else matrices, end)

    def lattice(self, observations: Observations, chain: Chain | None = None) -> Lattice:
        likelihoods = self.support.likelihoods(self.emissions, observations, len(self.start))
        offsets, sequences = observations.offsets, observations.sequences
        return Lattice(chain or self.chain(), likelihoods, offsets, sequences, observations.passes)
