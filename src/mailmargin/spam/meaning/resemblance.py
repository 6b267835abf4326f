"""The taught messages that are nearest in meaning to a new one."""

import numpy as np

from mailmargin.spam.meaning.view import as_table
from mailmargin.spam.reading.excerpt import END, FIELDS
from mailmargin.spam.results import Label, Resemblance
from mailmargin.spam.store.queries import Queries

_SEARCHED = 20_000  # The latest lessons. It takes about a twentieth of a second.


def nearest(queries: Queries, vector: np.ndarray, count: int) -> list[Resemblance]:
    """From this one owner's lessons, nearest first. Provisional lessons have no text to show."""
    ids, vectors = as_table(queries.vectors.latest(_SEARCHED))
    if vectors.shape[1] != len(vector):
        return []
    cosines = vectors @ vector.astype(np.float32)
    likeness = {int(ids[place]): min(float(cosines[place]), 1.0) for place in np.argsort(-cosines)[:count]}
    found = [_named(excerpt, spam, likeness[id]) for id, spam, excerpt in queries.labelled_excerpts(list(likeness))]
    return sorted(found, key=lambda resemblance: -resemblance.likeness)


def _named(excerpt: bytes, spam: bool, likeness: float) -> Resemblance:
    """An excerpt starts with its From and Subject fields."""
    sender, _, rest = excerpt.split(END)[FIELDS].decode(errors="replace").partition("\n")
    subject = rest.partition("\n")[0]
    label: Label = "spam" if spam else "ham"
    return Resemblance(label, likeness, sender.removeprefix("From: "), subject.removeprefix("Subject: "))
