"""Finding the vowels of a language without being told that there are any.

Two states must explain a list of words. The best way is to take turns: one state emits vowels, and
the other consonants. Try it on a word list in any alphabet.
"""

from pathlib import Path

from trellium import fit

text = Path(__file__).with_name("words.txt").read_text("utf-8")
words = [list(word) for word in text.split()]

# Baum-Welch finds only the nearest peak, so `fit` races many starts and drops the slow ones.
result = fit(words, 2)
print("the starts ended at", sorted({round(history[-1]) for history in result.histories}))

letters, table = result.model.emissions.symbols, result.model.emissions.table
owners = dict(zip(letters, table.argmax(axis=0), strict=True))
for state in result.model.states:
    print(f"state {state} prefers", *(letter for letter in letters if owners[letter] == state))

assert len({owners[letter] for letter in "aeiou"}) == 1
assert owners["a"] not in {owners[letter] for letter in "bcdfgklmnprst"}
