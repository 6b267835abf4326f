"""What a column's name says that it holds: an ID, a postcode, or another way to reach a person."""

from mailmargin.campaign.tables.names import name_words

_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "urn", "#"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "ref"}
_PHONE_WORDS = {"phone", "telephone", "tel", "mobile", "telefon"}
_POSTCODE_WORDS = {"zip", "zip4", "zip5", "zip9", "zipcode", "postcode", "postalcode", "plz"}
_NAME_WORDS = {"name", "surname", "forename", "firstname", "lastname", "fullname", "vorname", "nachname"}
_ADDRESS_WORDS = {"address", "address1", "addr", "addr1", "street", "adresse", "strasse", "straße"}
_PERSON_WORDS = {
    *("customer", "cust", "client", "constituent", "donor", "supporter", "member", "account", "subscriber"),
    *("contact", "person", "user", "household"),
}


def is_id(name: str) -> bool:
    words = name_words(name)
    return _last_word(name) in _ID_WORDS or words[:1] == ["id"] or "".join(words) in ("customerid", "custid", "userid")


def is_numbered(name: str) -> bool:
    """Whether its numbers may label things and not measure them, as in `Order No`."""
    return is_id(name) or is_phone(name) or _has(name, _NUMBER_WORDS | {"index", "seq"})


def is_person_id(name: str) -> bool:
    """Such as `Constituent ID` or `Account No`. A bare `id` may only number the rows."""
    words = name_words(name)
    if "".join(words).removesuffix("id") in _PERSON_WORDS:
        return len(words) > 1 or words[0].endswith("id")
    return len(words) == 2 and words[0] in _PERSON_WORDS and words[1] in _ID_WORDS | _NUMBER_WORDS


def is_code(name: str) -> bool:
    return _last_word(name) in {"id", "code", *_POSTCODE_WORDS}


def is_postcode(name: str) -> bool:
    return _has(name, _POSTCODE_WORDS) or "".join(name_words(name)).endswith(("postcode", "postalcode"))


def is_email(name: str) -> bool:
    return "email" in "".join(name_words(name)) or name_words(name) == ["mail"]


def is_phone(name: str) -> bool:
    return _has(name, _PHONE_WORDS)


def is_name(name: str) -> bool:
    return _has(name, _NAME_WORDS)


def is_address(name: str) -> bool:
    return _has(name, _ADDRESS_WORDS) and not is_email(name) and not is_postcode(name)


def _has(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(name_words(name))


def _last_word(name: str) -> str:
    return "".join(name_words(name)[-1:])
