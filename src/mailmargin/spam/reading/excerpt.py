"""The bounded excerpt that features are made from, and that the store keeps of a lesson."""

SECTIONS = 3
MAX_EXCERPT_BYTES = 16384


def make_excerpt(sender: bytes, fields: bytes, subject: bytes, text: bytes, structure: bytes) -> bytes:
    sender, subject, text, structure = (b" ".join(part[:20000].split()) for part in (sender, subject, text, structure))
    return b"From: %s\n%s\f%s\n%s\f%s\f" % (sender[:160], fields, subject[:200], text[:2500], structure[:500])
