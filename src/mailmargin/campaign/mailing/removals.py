"""Who is taken off a ranked list before any cut, and why: do-not-mail lists first, then repeats."""

import numpy as np
import polars as pl

from mailmargin.campaign.mailing.merging import KEPT, Ranking
from mailmargin.campaign.mailing.runs import NOBODY, Scoring
from mailmargin.campaign.mailing.suppression import Lists
from mailmargin.support.text import count


class Removals:
    def __init__(self, ranking: Ranking, scoring: Scoring, lists: Lists, keep_repeats: bool) -> None:
        self.why = np.full(ranking.rows, KEPT, dtype=np.uint16)  # By rank: a position in `reasons`.
        self.reasons = [""]
        self.accounts: list[str] = []
        self.warnings: list[str] = []
        self._ranking = ranking
        self._people = ranking.people() if scoring.id_column else None
        self._suppress(lists)
        self.suppressed = int(np.count_nonzero(self.why))
        if self._people is not None and not keep_repeats:
            self._keep_best(self._people, repr(scoring.id_column), " --keep-repeats keeps them.")
        for position, columns in enumerate(scoring.households):
            self._keep_best(ranking.households(position), repr("+".join(columns)))
        self.repeated = int(np.count_nonzero(self.why)) - self.suppressed

    def _remove(self, ranks: np.ndarray, reason: str) -> None:
        """A row that is already out keeps its first reason."""
        self.why[ranks[self.why[ranks] == KEPT]] = len(self.reasons)
        self.reasons.append(reason)

    def _suppress(self, lists: Lists) -> None:
        candidates = map(self._with_person, self._ranking.candidates())
        for do_not_mail in lists.lists:
            matched = do_not_mail.matched([next(candidates) for _ in do_not_mail.probes])
            for key, ranks in matched.rows.items():
                self._remove(ranks, f"On {do_not_mail.name}, by {key}")
            self.accounts.append(matched.account)
            self.warnings += matched.warnings
        if lists.lists and self._people is not None:
            opted_out = np.setdiff1d(self._people[self.why != KEPT], np.array([NOBODY], dtype=np.uint64))
            theirs = pl.Series(self._people).is_in(pl.Series(opted_out).implode()).arg_true().to_numpy()
            self._remove(theirs, "Another row of this customer is on a do-not-mail list")

    def _with_person(self, candidates: pl.DataFrame) -> pl.DataFrame:
        ranks = candidates["row"].to_numpy().astype(np.uint64)
        people = ranks if self._people is None else np.where(self._people[ranks] == NOBODY, ranks, self._people[ranks])
        return candidates.with_columns(person=people)

    def _keep_best(self, fingerprints: np.ndarray, key: str, remedy: str = "") -> None:
        ordered = np.sort(fingerprints)
        if not ((ordered[1:] == ordered[:-1]) & (ordered[1:] != NOBODY)).any():  # The usual case, and a quick one.
            return
        ranks = np.flatnonzero((self.why == KEPT) & (fingerprints != NOBODY))
        repeats = ranks[~pl.Series(fingerprints[ranks]).is_first_distinct().to_numpy()]
        if len(repeats):
            self._remove(repeats, f"A better-ranked row has the same {key}")
            self.accounts.append(f"Removed {count(len(repeats), 'row')} with a better-ranked row's {key}.{remedy}")
