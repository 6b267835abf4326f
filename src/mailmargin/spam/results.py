"""What the filter says. Importing these costs nothing."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

from mailmargin.support.errors import MailmarginError

if TYPE_CHECKING:
    import numpy as np

    from mailmargin.ranking.intervals import Estimate

Label = Literal["spam", "ham"]


class StoreError(MailmarginError):
    """The lesson store cannot be read or written. A lesson that raises this can safely be taught again."""


class Verdict(NamedTuple):
    margin: float  # Higher is spammier. A taught message lies at or beyond 1 or -1.
    probability: float  # Of spam.
    label: Literal["ham", "unsure", "spam"]
    reason: str


class Ruling(NamedTuple):
    """What a rule, such as a blocked sender, says of a message. It stands whatever the margin."""

    label: Label
    reason: str


class Thresholds(NamedTuple):
    """A margin below `ham` is ham, one from `spam` up is spam, and the rest are unsure."""

    ham: float
    spam: float


class Scored(NamedTuple):
    verdict: Verdict
    sender: str
    subject: str
    date: str
    rule: str | None  # The rule that decided the verdict, if one did.


class Training(NamedTuple):
    added: int = 0
    relabelled: int = 0
    known: int = 0

    def plus(self, other: "Training") -> "Training":
        return Training(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Contribution(NamedTuple):
    place: str  # "subject", "text", "structure", "meaning" or the name of a header.
    text: str
    weight: float


class Explanation(NamedTuple):
    """`base` and the weights of `contributions`, which come strongest first, add up to the margin."""

    verdict: Verdict
    base: float
    contributions: list[Contribution]


class Resemblance(NamedTuple):
    """A taught message that is near another in meaning."""

    label: Label
    likeness: float  # The cosine of their vectors: 1 for the same text.
    sender: str
    subject: str


class MeaningStatus(NamedTuple):
    model: str  # A name on the Hugging Face hub, or a folder.
    revision: str  # The hub's commit, or a hash of the folder's files.
    unread: int  # Lessons that were taught while the model could not be used, and so have no vector.
    trouble: str  # Why verdicts are the plain filter's. Empty if they are not.


class Record(NamedTuple):
    """The margins that lessons had before their labels were known, oldest first."""

    truth: "np.ndarray"
    margins: "np.ndarray"


class Prediction(NamedTuple):
    """Expected shares of new mail at today's thresholds, from the last `messages` of the record."""

    messages: int
    ham_misfiled: "Estimate"
    spam_missed: "Estimate"
    unsure: "Estimate"
    one_minus_auc: "Estimate"


class RecentMail(NamedTuple):
    """Counts over the latest deliveries. Near copies count once."""

    delivered: int = 0
    spam: int = 0  # By their verdicts.
    unsure: int = 0
    dragged: int = 0  # Not called spam, and since taught as spam.
    rescued: int = 0  # Called spam, and since taught as ham.


class Status(NamedTuple):
    spam: int
    ham: int
    last_lesson: datetime | None
    thresholds: Thresholds
    ready: bool
    advice: str
    leans_on_main: bool
    prediction: Prediction | None
    evidence: float  # How much of the record that readiness needs is there, from 0 to 1.
    lacking_spam: int  # How many more margins of ordinary spam that takes.
    lacking_ham: int
    own_threshold_blocks: bool  # It would be ready with automatic thresholds.
    why_no_prediction: str  # Empty when there is one.
    provisional: int  # Lessons from delivered mail that nobody has corrected.
    recent: RecentMail


class Settings(NamedTuple):
    """None is an automatic threshold, or no limit."""

    ham_threshold: float | None = None
    spam_threshold: float | None = None
    keep_days: float | None = None
    keep_lessons: int | None = None
    learn_from_silence: bool = True  # Whether delivered mail that nobody corrects becomes provisional lessons.


class UserSummary(NamedTuple):
    name: str
    spam: int
    ham: int
    last_lesson: datetime | None
