"""The one place where a model file of an older version is converted.

A new field needs no conversion if its default gives the old behaviour. Any change of fields raises the version all the
same, so that an older release asks to be upgraded and does not score without the field.
"""

from collections.abc import Callable

from mailmargin.support.arrays import ArrayFile

VERSION = 2


def _several_positives(stored: ArrayFile) -> ArrayFile:
    """Version 1 had one value that meant a response."""
    options = stored.facts["options"]
    return stored._replace(facts=stored.facts | {"options": options | {"positive": [options["positive"]]}})


# What leads to a version from the one before it, where defaults are not enough.
_UPGRADES: dict[int, Callable[[ArrayFile], ArrayFile]] = {2: _several_positives}


def upgraded(stored: ArrayFile) -> ArrayFile:
    for version, upgrade in sorted(_UPGRADES.items()):
        if stored.version < version:
            stored = upgrade(stored)
    return stored._replace(version=VERSION)
