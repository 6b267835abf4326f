"""Where mail comes from: mbox files, Maildirs, folders, single messages and index files. They are only ever read."""

from mailmargin.spam.sources.index import Labelled, read_index
from mailmargin.spam.sources.paths import scan
from mailmargin.spam.sources.refs import MessageRef, log_skipped, read_each

__all__ = ["Labelled", "MessageRef", "log_skipped", "read_each", "read_index", "scan"]
