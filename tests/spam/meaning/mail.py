"""Synthetic mail whose new messages say what the lessons said, in other words."""

import numpy as np

from mailmargin.spam.synthetic import synthetic_mail
from tests.spam.mail import message

LESSONS = synthetic_mail(160, seed=1)
REWORDED = [
    (message(body, subject), label)
    for label, subject, body in [
        ("spam", "Lucky draw result", "Our sweepstake picked you: collect a jackpot by wiring a small release charge."),
        ("spam", "Instant borrowing", "Poor rating? Cash advances granted regardless, zero forms, funds tonight."),
        ("spam", "Login suspended", "Suspicious sign-in detected. Re-enter credentials or lose access for good."),
        ("spam", "Get rich quickly", "Triple any investment risk-free; huge passive income, profits assured."),
        ("ham", "Supper at ours?", "Grandma visits on Sunday, so bring the children and something for pudding."),
        ("ham", "Minutes", "Here are notes of this morning's team discussion; comments welcome before our review."),
        ("ham", "Compiler crash", "Unit checks broke after my commit. A fix sits on a branch, awaiting merge."),
        ("ham", "Novel overdue", "That paperback you borrowed should go back to our lending counter soon."),
    ]
]
PITCH, REWORDED_PITCH = (
    message("Regrow thick hair in a fortnight with our miracle scalp serum.", "Baldness cured"),
    message("Going bald? One amazing lotion restores a full head of curls.", "End hair loss"),
)


def verdicts(spam_filter, mail=REWORDED):
    return [rounded(spam_filter.classify(raw)) for raw, _ in mail]


def rounded(verdict):
    """Weights that have been stored differ from fresh ones in their last digits."""
    return verdict._replace(margin=round(verdict.margin, 7), probability=round(verdict.probability, 7))


def margins(spam_filter, mail=REWORDED):
    return np.array([verdict.margin for verdict in verdicts(spam_filter, mail)])


def vector_ids(spam_filter):
    with spam_filter._store.reading() as connection:
        return [tuple(row) for row in connection.execute("SELECT owner, id FROM vectors").fetchall()]
