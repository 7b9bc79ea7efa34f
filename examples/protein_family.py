"""A profile HMM: learn a family of proteins from an alignment, find more of it, and align those.

The family is made up. Its new members are drawn from a profile that keeps close to the alignment.
"""

from pathlib import Path

import numpy as np

from trellium import HMM, Categorical, align, baum_welch, profile_hmm, read_alignment

rows = read_alignment(Path(__file__).with_name("family.sto"))
profile = profile_hmm(rows)
assert len(profile.states) == 3 * 13 + 1  # a match, a delete and an insert for each of 13 columns

# The best path says what became of each column. Deletions are silent states.
path = profile.decode(["MYHCPVCGRAF"], silent=True)[0]
print(" ".join(path))
assert [state for state in path if state[0] == "D"] == ["D2", "D3"]

# A score means something beside that of a model which knows only the letters' frequencies.
symbols = profile.emissions.symbols
background = HMM([1], [[12 / 13]], Categorical([[1 / 20] * 20], symbols), end=[1 / 13])
members = list(profile_hmm(rows, pseudocount=0.05).sample(100, seed=0).observations)
rng = np.random.default_rng(0)
shuffled = [rng.permutation(member) for member in members]
bits = [(profile.score(own) - background.score(own)) / np.log(2) for own in (members, shuffled)]
print(f"members score {bits[0].mean():.1f} bits, and {bits[1].mean():.1f} once shuffled")
assert (bits[0] > bits[1]).mean() > 0.95

# Training needs no alignment. The prior keeps what these members lack from becoming impossible.
trained = baum_welch(profile, members, prior=1.1)
assert trained.log_likelihood > profile.score(members).sum()

aligned = align(trained.model, ["MKVLHCPECGKAF", "MRIYKCWWWPECGKSF", "MYHCPVCGRAF"])
print("\n".join(aligned))
assert aligned == ["MKVLHC...PECGKAF", "MRIYKCwwwPECGKSF", "M--YHC...PVCGRAF"]
