"""Passing users' corrections on to the main model, on a site that has opted in.

A correction is pooled if its user is a named teacher. Otherwise it is a vote. When enough users have voted the same
way on messages of similar text, the most typical of those messages is pooled, and their votes are spent. So
one user cannot slip in a doctored copy of what others reported, or lean on the same reports twice.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mailmargin.spam.learning.features import PARTS, WIDTH, feature_rows
from mailmargin.spam.learning.hashed import TEXT_PART
from mailmargin.spam.lessons import provisional, retention
from mailmargin.spam.lessons.fact_kinds import QUORUM, TEACHERS
from mailmargin.spam.lessons.facts import Facts
from mailmargin.spam.lessons.replica import Replica
from mailmargin.spam.lessons.settings import DAY_SECONDS
from mailmargin.spam.results import Thresholds
from mailmargin.spam.store import site_queries
from mailmargin.spam.store.queries import Origin
from mailmargin.spam.store.site_queries import Backing, Vote
from mailmargin.spam.user_names import user_name
from mailmargin.support.errors import InputError

_VOTE_SECONDS = 30 * DAY_SECONDS  # How long a vote waits for others. Few campaigns last longer.
_MOST_VOTES = 1000  # The latest that are compared. It bounds the cost of a correction.
_MOST_VOTES_EACH = 100  # Of one user.
# The cosine of two texts' 4-grams from which they count as alike. A ham's nearest spam has about 0.2, and seldom 0.3.
_ALIKE = 0.35
_EXCERPTS_AT_ONCE = 64  # So that their features stay in the processor's cache.


class Policy(NamedTuple):
    quorum: int | None = None  # How many users must agree. None leaves votes uncounted.
    teachers: frozenset[str] = frozenset()

    @property
    def is_on(self) -> bool:
        return self.quorum is not None or bool(self.teachers)


class Pool:
    """Takes the main model's replica."""

    def __init__(self, main: Replica) -> None:
        self._main = main

    def policy(self) -> Policy:
        with self._main.reading() as queries:
            quorum = queries.facts(QUORUM).get("quorum", "")
            return Policy(int(quorum) if quorum.isdecimal() else None, frozenset(queries.facts(TEACHERS)))

    def set_policy(self, quorum: int | None, teachers: Iterable[str]) -> None:
        """Lessons that the new policy would not have pooled are withdrawn."""
        if quorum is not None and quorum < 2:
            raise InputError("At least 2 users must agree. To let one user teach everyone, name them as a teacher.")
        names = set(map(user_name, teachers))
        facts = Facts(self._main)
        facts.delete(TEACHERS, self.policy().teachers - names)
        facts.write(TEACHERS, dict.fromkeys(names, ""))
        facts.write(QUORUM, {"quorum": "" if quorum is None else str(quorum)})
        self.withdraw_unbacked()

    def size(self) -> int:
        """How many of the main model's lessons are pooled ones."""
        with self._main.store.reading() as connection:
            return site_queries.pooled_count(connection)

    def offer(self, user: str, identity: bytes, excerpt: bytes, spam: bool, thresholds: Thresholds) -> None:
        """Take note of a correction that the user's own model has just been given."""
        policy = self.policy()
        if not policy.is_on:
            return
        self.withdraw_unbacked(user)  # It may reverse an earlier one.
        vote = Vote(user, identity, spam, excerpt, is_spent=False)
        if user in policy.teachers:
            self._teach(vote, [vote], thresholds)
        elif policy.quorum is not None and (agreeing := self._agreeing(vote, policy.quorum)):
            self._teach(_most_typical(agreeing), agreeing, thresholds)

    def disown(self, identity: bytes) -> None:
        """The postmaster has taught or forgotten this message, so it is no longer the pool's to withdraw."""
        with self._main.store.reading() as connection:
            if not site_queries.is_pooled(connection, identity):
                return
        with self._main.store.writing(self._main.owner) as connection:
            site_queries.delete_backings(connection, [identity])

    def withdraw_unbacked(self, user: str | None = None) -> None:
        """Erase the pooled lessons that have lost their backing, among those that `user` backed or among all."""
        by_lesson = defaultdict(list)
        with self._main.store.reading() as connection:
            for backing in site_queries.backings(connection, user):
                by_lesson[backing.identity].append(backing)
        if not by_lesson:
            return
        policy = self.policy()
        unbacked = [identity for identity, backings in by_lesson.items() if not _is_backed(backings, policy)]
        if not unbacked:
            return
        with self._main.session() as session:
            entries = session.queries.find(unbacked).values()
            session.forget_all([entry for entry in entries if entry.origin == Origin.PICKED])
            site_queries.delete_backings(session.queries.connection, unbacked)

    def drop_user(self, user: str) -> None:
        """The user has been deleted. Whoever is given their name next must not inherit the right to teach everyone."""
        self.withdraw_unbacked(user)
        if user in self.policy().teachers:
            Facts(self._main).delete(TEACHERS, [user])
        with self._main.store.writing(self._main.owner) as connection:
            site_queries.delete_backer(connection, user)

    def _agreeing(self, vote: Vote, quorum: int) -> list[Vote]:
        """One unspent vote from each user who agrees with `vote`, oldest first; none if those users are too few."""
        with self._main.store.reading() as connection:
            since = time.time() - _VOTE_SECONDS
            votes = site_queries.latest_votes(connection, since, _MOST_VOTES_EACH, _MOST_VOTES)
        likeness = _cosines(vote.excerpt, [other.excerpt for other in votes])[:, TEXT_PART]
        alike = [other for other, cosine in zip(votes, likeness, strict=True) if cosine >= _ALIKE]
        agreeing = {other.user: other for other in alike if other.spam == vote.spam and not other.is_spent}
        dissenters = {other.user for other in alike if other.spam != vote.spam}
        return list(agreeing.values()) if len(agreeing) - len(dissenters) >= quorum else []

    def _teach(self, lesson: Vote, backers: Sequence[Vote], thresholds: Thresholds) -> None:
        with self._main.session() as session:
            connection = session.queries.connection
            known = session.queries.entry(lesson.identity)
            if known is None:
                provisional.withdraw(session, {lesson.identity: lesson.spam})
                session.teach(lesson.identity, lesson.excerpt, lesson.spam, Origin.PICKED, thresholds)
            elif known.spam != lesson.spam or not site_queries.is_pooled(connection, lesson.identity):
                return  # The lesson that it has stands.
            site_queries.add_backings(connection, lesson.identity, backers)
        retention.apply_limits(self._main)


def _is_backed(backings: Sequence[Backing], policy: Policy) -> bool:
    standing = [backing for backing in backings if backing.stands]
    authors = {backing.user for backing in standing if backing.is_author}
    has_quorum = policy.quorum is not None and len(standing) >= policy.quorum
    return bool(authors) and (has_quorum or not authors.isdisjoint(policy.teachers))


def _most_typical(votes: Sequence[Vote]) -> Vote:
    """The one most like the others, headers included. Of two, which are equally alike, the older."""
    if len(votes) == 2:
        return votes[0]
    excerpts = [vote.excerpt for vote in votes]
    likeness = [
        _cosines(excerpt, excerpts[:place] + excerpts[place + 1 :]).sum() for place, excerpt in enumerate(excerpts)
    ]
    return votes[int(np.argmax(likeness))]


def _cosines(excerpt: bytes, others: Sequence[bytes]) -> np.ndarray:
    """How alike `excerpt` and each of `others` are in each part of the features. Its shape is (others, PARTS)."""
    own = feature_rows([excerpt])
    is_own = np.zeros(WIDTH, np.int8)
    is_own[own.columns] = 1
    cosines = np.empty((len(others), PARTS))
    for first in range(0, len(others), _EXCERPTS_AT_ONCE):
        rows = feature_rows(others[first : first + _EXCERPTS_AT_ONCE])
        shared_so_far = np.concatenate([[0], np.cumsum(is_own[rows.columns], dtype=np.int32)])
        shared = np.diff(shared_so_far[rows.starts]).reshape(-1, PARTS)
        sizes = np.diff(rows.starts).reshape(-1, PARTS) * np.diff(own.starts)
        cosines[first : first + len(shared)] = shared / np.sqrt(np.maximum(sizes, 1))
    return cosines
