"""The store's tables, and the one place where a store of an older version is converted.

A new store is laid out as version 1 and then upgraded, so new and upgraded stores cannot differ. To change a table
or the fields of a `Manifest`, add an upgrade, and a fixture of the new version to the tests.
"""

from mailmargin.spam.results import StoreError
from mailmargin.spam.store.base import DAMAGE_ADVICE, DamagedStore, SqlConnection

# Version 1, as it was released. `{blob}` stands for the database's type for bytes.
_TABLES = (
    "format (version BIGINT NOT NULL)",
    "accounts (owner TEXT PRIMARY KEY, state TEXT NOT NULL)",
    """lessons (owner TEXT NOT NULL, id BIGINT NOT NULL, identity {blob} NOT NULL, spam SMALLINT NOT NULL,
        taught DOUBLE PRECISION NOT NULL, margin DOUBLE PRECISION, pending SMALLINT NOT NULL,
        PRIMARY KEY (owner, id))""",
    "excerpts (owner TEXT NOT NULL, id BIGINT NOT NULL, excerpt {blob} NOT NULL, PRIMARY KEY (owner, id))",
    "facts (owner TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,"
    " PRIMARY KEY (owner, kind, name))",
    "snapshots (owner TEXT PRIMARY KEY, support {blob} NOT NULL, weights {blob} NOT NULL)",
    "steps (owner TEXT NOT NULL, id BIGINT NOT NULL, changes {blob} NOT NULL, PRIMARY KEY (owner, id))",
)
_INDEXES = (
    "UNIQUE INDEX lessons_by_identity ON lessons (owner, identity)",
    "INDEX lessons_by_label ON lessons (owner, spam, id)",
    "INDEX lessons_by_time ON lessons (owner, taught, id)",
)


# The statements that lead to each later version from the one before it.
_UPGRADES: dict[int, tuple[str, ...]] = {
    2: (
        # The numbers are those of `Origin`. Lessons that were stored in bulk share their time, and the rest do not.
        "ALTER TABLE lessons ADD COLUMN origin SMALLINT NOT NULL DEFAULT 0",
        """UPDATE lessons SET origin = CASE WHEN margin IS NULL THEN 2 ELSE 1 END
            WHERE pending = 0 AND NOT EXISTS (SELECT 1 FROM lessons AS other
                WHERE other.owner = lessons.owner AND other.taught = lessons.taught AND other.id <> lessons.id)""",
        "CREATE INDEX lessons_by_origin ON lessons (owner, origin, spam, id, margin)",
        """CREATE TABLE deliveries (owner TEXT NOT NULL, id BIGINT NOT NULL, identity {blob} NOT NULL,
            delivered DOUBLE PRECISION NOT NULL, margin DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
            taught_spam SMALLINT, stage SMALLINT NOT NULL, sketch {blob} NOT NULL, PRIMARY KEY (owner, id))""",
        "CREATE UNIQUE INDEX deliveries_by_identity ON deliveries (owner, identity)",
        "CREATE INDEX deliveries_by_stage ON deliveries (owner, stage, id)",
        """CREATE TABLE delivery_features (owner TEXT NOT NULL, id BIGINT NOT NULL, features {blob} NOT NULL,
            PRIMARY KEY (owner, id))""",
        """CREATE TABLE activity (owner TEXT NOT NULL, day TEXT NOT NULL, event TEXT NOT NULL, total BIGINT NOT NULL,
            PRIMARY KEY (day, owner, event))""",
        # For each lesson of the main model that was pooled: the users' lessons that back it.
        """CREATE TABLE pooled (identity {blob} NOT NULL, spam SMALLINT NOT NULL, backer TEXT NOT NULL,
            backer_identity {blob} NOT NULL, PRIMARY KEY (identity, backer))""",
        "CREATE INDEX pooled_by_backer ON pooled (backer, backer_identity)",
        """CREATE TABLE vectors (owner TEXT NOT NULL, id BIGINT NOT NULL, spam SMALLINT, margin DOUBLE PRECISION,
            vector {blob} NOT NULL, PRIMARY KEY (owner, id))""",
        "CREATE TABLE second_views (owner TEXT PRIMARY KEY, state {blob} NOT NULL)",
    ),
}

VERSION = max(_UPGRADES, default=1)


def create_tables(connection: SqlConnection, blob: str) -> None:
    """Lay out an empty store."""
    for table in _TABLES:
        connection.execute("CREATE TABLE " + table.format(blob=blob))
    for index in _INDEXES:
        connection.execute("CREATE " + index)
    connection.execute("INSERT INTO format VALUES (1)")
    upgrade_tables(connection, blob)


def upgrade_tables(connection: SqlConnection, blob: str) -> None:
    """Bring a store up to `VERSION`, in a transaction that shuts out every other writer."""
    for version in range(stored_version(connection) + 1, VERSION + 1):
        for statement in _UPGRADES[version]:
            connection.execute(statement.format(blob=blob))
        connection.execute("UPDATE format SET version = ?", (version,))


def rewrite_version(connection: SqlConnection) -> None:
    """A write that changes nothing, to see whether the store takes writes. SQLite would skip a single such update."""
    connection.execute("UPDATE format SET version = -version")
    connection.execute("UPDATE format SET version = -version")


def stored_version(connection: SqlConnection) -> int:
    """Refuses a newer store. Another process may upgrade it at any time, so a connection asks again and again."""
    (version,) = connection.execute("SELECT max(version) FROM format").fetchone()
    if not isinstance(version, int) or version < 1:
        raise DamagedStore(f"The store is damaged: it has no version. {DAMAGE_ADVICE}")
    if version > VERSION:
        raise StoreError(
            f"The store is of version {version}, and this Mailmargin reads up to version {VERSION}. "
            "Upgrade Mailmargin, and restart whatever was running."
        )
    return version
