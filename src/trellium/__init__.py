"""Fast, exact hidden Markov models, and a part-of-speech tagger built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trellium.version import __version__ as __version__

# Names load on first use, so that a command pays only for the modules that it needs.
_HOMES = {
    "TrelliumError": "errors",
    "FileError": "errors",
    "SequenceError": "errors",
    "Batch": "batch",
    "HMM": "model.hmm",
    "Emissions": "emissions",
    "Categorical": "emissions",
    "Gaussian": "emissions",
    "GaussianMixture": "emissions",
    "Multinomial": "emissions",
    "Poisson": "emissions",
    "baum_welch": "learning.training",
    "Fit": "learning.result",
    "initial_model": "learning.starts",
    "supervised": "learning.supervised",
    "StepwiseEM": "learning.stepwise",
    "Shards": "learning.training_data",
    "aic": "learning.search",
    "bic": "learning.search",
    "choose_states": "learning.search",
    "count_parameters": "learning.search",
    "Dataset": "batch",
    "NamedBatch": "batch",
    "Paths": "batch",
    "Sample": "batch",
    "read_sequences": "datasets.reading",
    "forward": "inference.forward",
    "ForwardResult": "inference.forward",
    "viterbi": "inference.viterbi",
    "ViterbiResult": "inference.viterbi",
    "forward_backward": "inference.forward_backward",
    "ForwardBackwardResult": "inference.forward_backward",
    "Trellis": "inference.trellis",
    "Filter": "model.forecasting",
    "Transitions": "transitions",
    "TransitionMatrix": "transitions",
    "Restrictions": "components",
    "Real": "parameters",
    "plot_states": "reports.series_plot",
    "plot_densities": "reports.model_plot",
    "plot_model": "reports.model_plot",
    "plot_history": "reports.model_plot",
    "Positive": "parameters",
    "Probabilities": "parameters",
    "Angle": "parameters",
    "Covariances": "parameters",
    "fit": "learning.search",
    "fit_supervised": "learning.supervised",
    "TrainingWarning": "learning.result",
    "Choice": "learning.search",
    "check_family": "learning.conformance",
    "Bernoulli": "emissions",
    "Combined": "emissions",
    "Gamma": "emissions",
    "NegativeBinomial": "emissions",
    "Regression": "emissions",
    "StudentT": "emissions",
    "VonMises": "emissions",
    "Fraction": "parameters",
    "TransitionLogit": "transitions",
    "Forecast": "model.forecasting",
    "from_hmmlearn": "model.hmmlearn",
    "to_hmmlearn": "model.hmmlearn",
    "Tagger": "tagging.tagger",
    "Evaluation": "tagging.evaluation",
    "TagScore": "tagging.evaluation",
    "Score": "tagging.evaluation",
    "Dispute": "tagging.evaluation",
    "Mistake": "tagging.evaluation",
    "TaggerOptions": "tagging.tag_model",
    "Settings": "tagging.trigram.settings",
    "Sentence": "formats.sentences",
    "Word": "formats.sentences",
    "read_corpus": "formats.corpus",
    "read_words": "formats.corpus",
    "write_corpus": "formats.corpus",
    "split_text": "formats.rule_tokeniser",
    "LetterModel": "ciphers",
    "decipher": "ciphers",
    "encipher": "ciphers",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from trellium.batch import Batch as Batch
    from trellium.batch import Dataset as Dataset
    from trellium.batch import NamedBatch as NamedBatch
    from trellium.batch import Paths as Paths
    from trellium.batch import Sample as Sample
    from trellium.ciphers import LetterModel as LetterModel
    from trellium.ciphers import decipher as decipher
    from trellium.ciphers import encipher as encipher
    from trellium.components import Restrictions as Restrictions
    from trellium.datasets.reading import read_sequences as read_sequences
    from trellium.emissions import Bernoulli as Bernoulli
    from trellium.emissions import Categorical as Categorical
    from trellium.emissions import Combined as Combined
    from trellium.emissions import Emissions as Emissions
    from trellium.emissions import Gamma as Gamma
    from trellium.emissions import Gaussian as Gaussian
    from trellium.emissions import GaussianMixture as GaussianMixture
    from trellium.emissions import Multinomial as Multinomial
    from trellium.emissions import NegativeBinomial as NegativeBinomial
    from trellium.emissions import Poisson as Poisson
    from trellium.emissions import Regression as Regression
    from trellium.emissions import StudentT as StudentT
    from trellium.emissions import VonMises as VonMises
    from trellium.errors import FileError as FileError
    from trellium.errors import SequenceError as SequenceError
    from trellium.errors import TrelliumError as TrelliumError
    from trellium.formats.corpus import read_corpus as read_corpus
    from trellium.formats.corpus import read_words as read_words
    from trellium.formats.corpus import write_corpus as write_corpus
    from trellium.formats.rule_tokeniser import split_text as split_text
    from trellium.formats.sentences import Sentence as Sentence
    from trellium.formats.sentences import Word as Word
    from trellium.inference.forward import ForwardResult as ForwardResult
    from trellium.inference.forward import forward as forward
    from trellium.inference.forward_backward import ForwardBackwardResult as ForwardBackwardResult
    from trellium.inference.forward_backward import forward_backward as forward_backward
    from trellium.inference.trellis import Trellis as Trellis
    from trellium.inference.viterbi import ViterbiResult as ViterbiResult
    from trellium.inference.viterbi import viterbi as viterbi
    from trellium.learning.conformance import check_family as check_family
    from trellium.learning.result import Fit as Fit
    from trellium.learning.result import TrainingWarning as TrainingWarning
    from trellium.learning.search import Choice as Choice
    from trellium.learning.search import aic as aic
    from trellium.learning.search import bic as bic
    from trellium.learning.search import choose_states as choose_states
    from trellium.learning.search import count_parameters as count_parameters
    from trellium.learning.search import fit as fit
    from trellium.learning.starts import initial_model as initial_model
    from trellium.learning.stepwise import StepwiseEM as StepwiseEM
    from trellium.learning.supervised import fit_supervised as fit_supervised
    from trellium.learning.supervised import supervised as supervised
    from trellium.learning.training import baum_welch as baum_welch
    from trellium.learning.training_data import Shards as Shards
    from trellium.model.forecasting import Filter as Filter
    from trellium.model.forecasting import Forecast as Forecast
    from trellium.model.hmm import HMM as HMM
    from trellium.model.hmmlearn import from_hmmlearn as from_hmmlearn
    from trellium.model.hmmlearn import to_hmmlearn as to_hmmlearn
    from trellium.parameters import Angle as Angle
    from trellium.parameters import Covariances as Covariances
    from trellium.parameters import Fraction as Fraction
    from trellium.parameters import Positive as Positive
    from trellium.parameters import Probabilities as Probabilities
    from trellium.parameters import Real as Real
    from trellium.reports.model_plot import plot_densities as plot_densities
    from trellium.reports.model_plot import plot_history as plot_history
    from trellium.reports.model_plot import plot_model as plot_model
    from trellium.reports.series_plot import plot_states as plot_states
    from trellium.tagging.evaluation import Dispute as Dispute
    from trellium.tagging.evaluation import Evaluation as Evaluation
    from trellium.tagging.evaluation import Mistake as Mistake
    from trellium.tagging.evaluation import Score as Score
    from trellium.tagging.evaluation import TagScore as TagScore
    from trellium.tagging.tag_model import TaggerOptions as TaggerOptions
    from trellium.tagging.tagger import Tagger as Tagger
    from trellium.tagging.trigram.settings import Settings as Settings
    from trellium.transitions import TransitionLogit as TransitionLogit
    from trellium.transitions import TransitionMatrix as TransitionMatrix
    from trellium.transitions import Transitions as Transitions
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'trellium' has no attribute {name!r}")
        return getattr(import_module(f"trellium.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
