"""The tokeniser that a treebank's own text teaches: tokens, sentences and multiword tokens."""
