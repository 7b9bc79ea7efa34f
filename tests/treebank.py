"""A made-up language with a treebank, small enough to train on in a moment.

Nouns take -en in the plural and verbs -ot in the past. "zum" is "zu" and "dem", a noun's "-kin" is
a word of its own, hyphens are tokens, and "nr." is an abbreviation.
"""

import random


def stems(rng, count):
    return [
        "".join(rng.choice("bdfglmprs") + rng.choice("aiu") for _ in "123") for _ in range(count)
    ]


def sentence(rng, nouns, verbs):
    """Tokens: a form, its words as (form, lemma, UPOS, XPOS, features), and if a space follows."""

    def token(form, upos, lemma=None, feats="_", spaced=True):
        return [form, [(form, lemma or form, upos, upos[0] + feats[-4:], feats)], spaced]

    def noun():
        stem, plural = rng.choice(nouns), rng.random() < 0.4
        return token(stem + "en" * plural, "NOUN", stem, f"Number={'Plur' if plural else 'Sing'}")

    verb, past = rng.choice(verbs), rng.random() < 0.5
    tokens = [token("Dem", "DET", "dem"), noun()]
    if rng.random() < 0.3:
        tokens[-1][0] += "kin"
        tokens[-1][1] += token("kin", "PART")[1]
    tense = f"Tense={'Past' if past else 'Pres'}"
    tokens.append(token(verb + ("ot" if past else "o"), "VERB", verb + "re", tense))
    if rng.random() < 0.5:
        tokens += [["zum", token("zu", "ADP")[1] + token("dem", "DET")[1], True], noun()]
    if rng.random() < 0.3:
        tokens[-1][2] = False
        tokens += [token("-", "PUNCT", spaced=False), noun()]
    if rng.random() < 0.3:
        tokens += [token("nr.", "X"), token(str(rng.randrange(99)), "NUM")]
    tokens[-1][2] = False
    return [*tokens, token(rng.choice("..!?"), "PUNCT")]


def treebank(seed, size, spaces=True):
    """Its CoNLL-U, with every word hung on the first, and its text. Each seed has its own stems."""
    rng, lines, texts = random.Random(seed), ["# newpar"], []
    nouns, verbs = stems(rng, 200), stems(rng, 100)
    for number in range(1, size + 1):
        tokens = sentence(rng, nouns, verbs)
        for token in tokens[:-1]:
            token[2] &= spaces
        texts.append("".join(form + " " * spaced for form, _, spaced in tokens).strip())
        lines += [f"# sent_id = {number}", f"# text = {texts[-1]}"]
        at = 1
        for form, words, spaced in tokens:
            misc = "_" if spaced else "SpaceAfter=No"
            if len(words) > 1:
                lines.append("\t".join([f"{at}-{at + 1}", form, *"_" * 7, misc]))
                misc = "_"
            for word in words:
                head = ["0", "root"] if at == 1 else ["1", "dep"]
                lines.append("\t".join([str(at), *word, *head, "_", misc]))
                at += 1
        lines.append("")
    return "\n".join([*lines, ""]), " ".join(texts) + "\n"
