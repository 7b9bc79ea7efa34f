"""The default tagger: a second-order model with lexicalised states and a spelling model."""
