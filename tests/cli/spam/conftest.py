import shutil
from types import SimpleNamespace

import pytest

from mailmargin.spam import Filter, read_message
from mailmargin.spam.synthetic import as_mbox, synthetic_mail


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Sorted synthetic mail in two mboxes, and later mail as a folder with an index."""
    root = tmp_path_factory.mktemp("folders")
    mail = list({read_message(message[0]).identity: message for message in synthetic_mail(700, seed=5)}.values())
    earlier, later = mail[:600], mail[600:660]
    for label in ("spam", "ham"):
        (root / label).write_bytes(as_mbox(message for message in earlier if message[1] == label))
    (root / "later").mkdir()
    for number, (raw, _) in enumerate(later):
        (root / "later" / str(number)).write_bytes(raw)
    (root / "index").write_text("".join(f"{label} later/{number}\n" for number, (_, label) in enumerate(later)))
    with Filter(root / "home") as spam_filter:
        spam_filter.train(earlier)
        ranked = sorted((raw for raw, _ in later), key=lambda raw: spam_filter.classify(raw).margin)
    return SimpleNamespace(
        **{name: root / name for name in ("spam", "ham", "later", "index", "home")},
        labels=[label for _, label in later],
        new_spam=ranked[-1],
        new_ham=ranked[0],
    )


@pytest.fixture
def trained(folders, home):
    """`folders`, with the test's home already trained on the sorted mail."""
    shutil.copytree(folders.home, home)
    return folders
