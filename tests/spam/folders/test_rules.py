import pytest

from mailmargin.spam.folders.maildirs import flag_letters, maildir_folders, site_maildirs, split_file_name
from mailmargin.spam.folders.roles import NAMES, role_of
from mailmargin.spam.folders.rules import meaning_of_move, meaning_of_place
from mailmargin.support.errors import InputError

ROLES = {
    "inbox": ["INBOX", "Inbox"],
    "junk": ["INBOX/Spam", "[Gmail]/Spam", "JUNK E-MAIL", "Courrier indesirable", "Junk/2024", "迷惑メール"],
    "bin": ["Papierkorb", "[Gmail]/Bin", "Trash/Old project", "Trash/Junk", "Удалённые", "ÇÖP KUTUSU", "Old/Trash"],
    "drafts": ["Entwürfe", "Entwu\u0308rfe", "INBOX/Drafts"],
    "sent": ["sent-mail", "Archive/2020/Sent", "[Google Mail]/Gesendet", "Éléments envoyés"],
    "view": ["[Gmail]/All Mail", "[Gmail]/Markiert", "All Mail"],
    "aside": ["Missed spam", "Projects/Spam", "Quarantine", "Junk/Unsure", "Bulk"],
    "filed": ["Receipts", "INBOX/Receipts", "Archive/Inbox", "Not spam", "Junk/Ham", "Birmingham", "Binary", "Consent"],
}


@pytest.mark.parametrize("role", ROLES)
def test_a_name_gives_its_role(role):
    assert {name: role_of(name) for name in ROLES[role]} == dict.fromkeys(ROLES[role], role)


def test_no_name_has_two_roles():
    assert [name for role, names in NAMES.items() for name in names if role_of(name, None) != role] == []


def test_the_servers_attribute_comes_before_the_name():
    assert role_of("Odd", ".", ["\\HasNoChildren", "\\Trash"]) == "bin"


def test_moves():
    assert [meaning_of_move("junk", target) for target in ("inbox", "filed", "bin", "junk")] == [
        "ham",
        "ham",
        None,
        None,
    ]
    assert [meaning_of_move(source, "junk") for source in ("inbox", "bin", "sent")] == ["spam", "spam", None]


@pytest.mark.parametrize(
    ("role", "flags", "label"),
    [
        ("inbox", "", None),
        ("inbox", "nonjunk", None),
        ("inbox", "$junk", None),
        ("inbox", "\\seen", "ham"),
        ("inbox", "\\answered", "ham"),
        ("inbox", "\\seen \\deleted", None),
        ("inbox", "\\seen junk", "spam"),
        ("filed", "", "ham"),
        ("junk", "", "spam"),
        ("junk", "$notjunk", "spam"),
        ("junk", "\\seen $notjunk", None),
        ("view", "", None),
        ("view", "\\seen", "ham"),
        *[(role, "\\seen \\answered", None) for role in ("bin", "drafts", "sent", "aside")],
    ],
)
def test_places(role, flags, label):
    assert meaning_of_place(role, flags.split()) == label


def test_a_maildirs_folders_are_found_in_either_layout(tmp_path):
    for folder in ("", ".Entw&APw-rfe", ".Lists.R&D", "Archive/Sent", ".notmuch/xapian/tmp"):
        (tmp_path / folder / "cur").mkdir(parents=True)
    found = {folder.name: folder.role for folder in maildir_folders(str(tmp_path))}
    assert found == {"INBOX": "inbox", "Entwürfe": "drafts", "Lists/R&D": "filed", "Archive/Sent": "sent"}


def test_flags_in_file_names(tmp_path):
    (tmp_path / "dovecot-keywords").write_text("0 $Forwarded\n1 NonJunk\nrubbish\n")
    assert flag_letters(str(tmp_path))["b"] == "nonjunk"
    assert split_file_name("17.M1.host,S=42,W=45:2,Sb") == ("17.M1.host,S=42,W=45", "Sb")
    assert split_file_name("17.M1.host,S=42,W=45") == ("17.M1.host,S=42,W=45", "")


def test_a_pattern_names_each_mailboxs_user(tmp_path):
    for home in ("a.example/ann", "b.example/bo[1]"):
        (tmp_path / home / "Maildir").mkdir(parents=True)
    assert [user for user, _ in site_maildirs(f"{tmp_path}/{{domain}}/{{user}}/Maildir/")] == [
        "ann@a.example",
        "bo[1]@b.example",
    ]
    assert site_maildirs(f"{tmp_path}/a.example/{{user}}") == [("ann", f"{tmp_path}/a.example/ann")]
    for pattern, problem in [("{domain}/ann", "holds {user} once"), ("{user}/Mail", "No folder matches")]:
        with pytest.raises(InputError, match=problem):
            site_maildirs(f"{tmp_path}/{pattern}")
