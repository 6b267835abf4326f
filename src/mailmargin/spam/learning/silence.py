"""What an owner's silence says of delivered mail, going by how they have treated the rest of it.

An owner who drags all missed spam to Junk vouches for whatever is left in the Inbox. One who never drags any vouches
for nothing, and then only mail that is fairly clear can be taken for ham. A triple of constants below gives a value
for an owner who drags none, about half, and nearly all; other owners get one in between.
"""

from typing import NamedTuple

import numpy as np

from mailmargin.spam.store.delivery_queries import History

WINDOW = 2000  # The latest deliveries, not counting near copies, that show the owner's habit.
WAIT = 100  # Deliveries. The owner may not have seen the latest so many yet.

# How much missed spam is dragged shows in the mail that was let through with a margin above this, nearly all spam.
_LIKELY_SPAM = 0.1
_IMAGINED_LEFT = 3  # Such messages, added to the count, so that a drag or two does not make a habit.
_HALF = 0.45  # The share of them that is dragged by an owner who drags half.
_DRAGGED_SHARES = (0.0, _HALF, 0.85)
_DRAGS_OF_A_HABIT = 10  # So many count as at least half, in case ham has strayed up among the spam.

_HAM_BELOW = (-0.28, 0.04, 0.55)  # The margin below which uncorrected mail is taught as ham.
_SPAM_FROM = 0.45  # The margin from which it is taught as spam.

# The spam threshold falls while the owner has much to drag, and rises while nothing shows that they would notice.
_MISSED_SHARES = (0.0, 0.04, 0.14)  # Drags, as a share of the spam that was junked or dragged,
_SHIFTS = (0.12, 0.1, -0.16)  # and what each adds to the threshold.
_IMAGINED_JUNKED = 10  # Messages added to that spam, so that the first drag is not a large share of it.
_HALF_SHIFT_AFTER = 200  # Deliveries. The shift grows with the evidence for it.
_RESCUE_SHIFT = 0.02  # Each rescue adds this much,
_MOST_RESCUE_SHIFT = 0.3  # up to this.

# A model of little ham is unsure of every new kind of ham, and would go on to teach itself that it is spam.
# So while ham is scarce and much mail is in doubt, it teaches itself no spam, takes more for ham, and junks less.
_SCARCE_HAM = (100, 200)  # Real lessons of ham at which that caution starts to fade, and is gone.
_DOUBT = (-0.3, 0.7)  # The margins of mail that is in doubt.
_DOUBT_WINDOW = 200  # Deliveries.
_DOUBT_SHARES = (0.35, 0.5)  # Of the mail that is not clearly spam: where caution starts, and where it is full.
_CAUTION_MARGIN = 0.55  # What full caution adds to the margins for teaching ham and spam.
_CAUTION_SHIFT = 0.4  # And to the spam threshold.


class Policy(NamedTuple):
    ham_below: float
    spam_from: float
    threshold_shift: float  # To add to the spam threshold that the record gives.


def choose_policy(history: History, real_ham: int) -> Policy:
    """`history` is of the latest `WINDOW` deliveries."""
    scarcity = np.interp(real_ham, _SCARCE_HAM, (1, 0))
    caution = float(scarcity * np.interp(doubtful_share(history), _DOUBT_SHARES, (0, 1)))
    ham_below = float(np.interp(_dragged_share(history), _DRAGGED_SHARES, _HAM_BELOW))
    return Policy(
        ham_below + caution * _CAUTION_MARGIN,
        _SPAM_FROM + caution * _CAUTION_MARGIN,
        _threshold_shift(history) + caution * _CAUTION_SHIFT,
    )


def doubtful_share(history: History) -> float:
    """Of the latest mail that is not clearly spam, the share that is not clearly ham either."""
    margins = history.margins[-_DOUBT_WINDOW:]
    not_spam = margins[margins < _DOUBT[1]]
    return np.count_nonzero(not_spam > _DOUBT[0]) / max(len(not_spam), 1)


def _dragged_share(history: History) -> float:
    """About how much of the missed spam the owner drags to Junk."""
    missed = (~history.junked & (history.margins > _LIKELY_SPAM))[:-WAIT]
    share = np.count_nonzero(history.dragged[:-WAIT] & missed) / (np.count_nonzero(missed) + _IMAGINED_LEFT)
    return max(share, _HALF * min(np.count_nonzero(history.dragged) / _DRAGS_OF_A_HABIT, 1))


def _threshold_shift(history: History) -> float:
    drags = np.count_nonzero(history.dragged)
    missed_share = drags / (drags + np.count_nonzero(history.junked) + _IMAGINED_JUNKED)
    for_drags = np.interp(missed_share, _MISSED_SHARES, _SHIFTS)
    for_rescues = min(_RESCUE_SHIFT * np.count_nonzero(history.rescued), _MOST_RESCUE_SHIFT)
    # Mail that was taught is in the record, if most of it was, and has moved the threshold already.
    delivered, untaught = len(history.margins), np.count_nonzero(~history.taught)
    return float(for_drags * untaught / (delivered + _HALF_SHIFT_AFTER) + for_rescues * untaught / max(delivered, 1))
