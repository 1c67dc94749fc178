"""Documents, their words and sentences, their scores, the corpora, and the formats of files."""
