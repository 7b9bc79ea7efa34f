"""Cutting a genome into stretches that are rich in G and C, or in A and T.

    python examples/genome.py [GENOME.fa]

Without a file, this runs on bases that are sampled from a made-up model. The picture is genome.png.
For a BED file, run `trellium fit GENOME.fa --states 2 -o genome.hmm` and then
`trellium decode GENOME.fa -m genome.hmm -o segments.bed`.
"""

import sys

from trellium import HMM, Categorical, fit, plot_states, read_sequences

bases = Categorical([[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]], symbols="ACGT")
if sys.argv[1:]:
    genome = read_sequences(sys.argv[1])  # in either case, and with N as a missing base
else:
    print("These bases are sampled from a made-up model. Name a FASTA file to use your own.")
    truth = HMM([0.5, 0.5], [[0.9995, 0.0005], [0.001, 0.999]], bases)
    genome, true_states = truth.sample(1, 12_000, seed=2)

# From a single start, EM tends to stop at two states that take turns. `fit` searches further.
model = fit(genome, 2).model

# In a vertebrate, the likeliest states follow patterns of a few bases, and are no segments. There,
# say what the states are, and let them last.
if model.expected_stay().min() < 50:
    print("The fitted states last only a few bases, so these are set by hand.")
    model = HMM([0.5, 0.5], [[0.9999, 0.0001], [0.0001, 0.9999]], bases)

table, symbols = model.emissions.table, model.emissions.symbols
shares = table[:, symbols.index("G")] + table[:, symbols.index("C")]
model = model.replace(
    states=["GC-rich", "AT-rich"] if shares[0] > shares[1] else ["AT-rich", "GC-rich"]
)
for state, share, stay in zip(model.states, shares, model.expected_stay(), strict=True):
    print(f"{state}: {share:.0%} G or C, for {stay:,.0f} bases at a time")

segments = model.decode(genome).segments()
print(f"\nThe first of {len(segments)} segments:")
print(segments[:8])

plot_states(model, genome, "genome.png")

if not sys.argv[1:]:  # nearly every base is put in the stretch that it was drawn from
    assert ((model.decode(genome)[0] == "GC-rich") == (true_states[0] == 1)).mean() > 0.9
