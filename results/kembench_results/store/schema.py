"""The tables as the newest migration leaves them.

`runs`, `run_files`, `tokens` and `featured` are the record. The others are derived from the files of the runs
that are not retracted, so no query has to hide anything.
"""

from datetime import UTC, datetime

import sqlalchemy as sa


class Timestamp(sa.TypeDecorator[datetime]):
    """UTC on both databases; SQLite drops the zone without converting."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _run_number() -> sa.Column[int]:
    return sa.Column("run", sa.Integer, sa.ForeignKey("runs.number"), primary_key=True, autoincrement=False)


STATISTICS = ("median", "mean", "q1", "q3", "stq1", "stq2", "stq3", "ci_low", "ci_high")
FIGURES = ("unit", "status", "note", *STATISTICS, "samples", "slices", "quiet_slices", "empty")

metadata = sa.MetaData()

# One row. Every change to the runs starts by raising the generation, which makes writers take turns.
state = sa.Table(
    "state",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("created", Timestamp, nullable=False),
    sa.Column("received", Timestamp, nullable=False),
    sa.Column("sender", sa.Text),
    *_texts("origin", "source", "machine", "cpu", "label", "counter", "units", "commit"),
    sa.Column("suite", sa.Text),
    sa.Column("interrupted", sa.Boolean, nullable=False),
    *(sa.Column(name, sa.Integer, nullable=False) for name in ("rows", "noisy", "failed", "file_bytes")),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("retracted", Timestamp),
    sa.Column("retracted_by", sa.Text),
    sa.Column("retraction_reason", sa.Text),
    *_texts("board", "microarchitecture", "measured", "project", "purpose"),
    # The earlier of `created` and `received`, so that a wrong clock cannot keep a run the newest.
    sa.Column("dated", Timestamp, nullable=False),
    sa.Index("runs_by_board", "board", "dated", "number"),
    sa.Index("runs_by_time", "created", "number"),
    sa.Index("runs_by_machine", "machine", "created", "number"),
    sa.Index("runs_by_suite", "suite", "created", "number"),
)

run_files = sa.Table("run_files", metadata, _run_number(), sa.Column("data", sa.LargeBinary, nullable=False))

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    *_texts("name", "scopes"),
    sa.Column("created", Timestamp, nullable=False),
    sa.Column("revoked", Timestamp),
    sa.Index(
        "tokens_in_force",
        "name",
        unique=True,
        sqlite_where=sa.text("revoked IS NULL"),
        postgresql_where=sa.text("revoked IS NULL"),
    ),
)

featured = sa.Table("featured", metadata, sa.Column("sender", sa.Text, primary_key=True))

machines = sa.Table(
    "machines",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    *_texts("cpu", "architecture", "microarchitecture", "counter_kind"),
    sa.Column("features", sa.JSON, nullable=False),
    sa.Column("runs", sa.Integer, nullable=False),
    sa.Column("newest", sa.Integer, sa.ForeignKey("runs.number"), nullable=False),
)

outlines = sa.Table("outlines", metadata, _run_number(), sa.Column("data", sa.LargeBinary, nullable=False))

variants = sa.Table(
    "variants",
    metadata,
    _run_number(),
    sa.Column("name", sa.Text, primary_key=True),
    *_texts("title", "kind", "security", "caveat", "known_answers"),
    sa.Column("level", sa.Integer),
    sa.Column("baseline", sa.Text),
    *(sa.Column(name, sa.BigInteger) for name in ("pk", "sk", "ct", "ss")),
)

builds = sa.Table(
    "builds",
    metadata,
    _run_number(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    *_texts("revision", "toolchain_version", "source_digest", "binary_digest", "checks"),
    sa.Column("validates_inputs", sa.Boolean, nullable=False),
    sa.Column("code_bytes", sa.BigInteger),
    *_texts("packed_commit", "packed_upstream", "vector_code"),
)

results = sa.Table(
    "results",
    metadata,
    _run_number(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("build", sa.Integer, nullable=False),
    sa.Column("created", Timestamp, nullable=False),
    *_texts("series", "machine", "variant", "backend", "toolchain", "operation", "unit", "status", "note"),
    *(sa.Column(name, sa.Double) for name in STATISTICS),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("samples", "slices", "quiet_slices")),
    sa.Column("stack_bytes", sa.BigInteger),
    sa.Column("launch_medians", sa.LargeBinary, nullable=False),
    sa.Column("sketch", sa.LargeBinary, nullable=False),
    sa.Column("more_figures", sa.Text, nullable=False),  # As JSON, those that have no column.
    *_texts("constant_time", "constant_time_detail"),
    sa.Column("empty", sa.Boolean, nullable=False),
    *(sa.Column(name, sa.Double) for name in ("ns_median", "ns_low", "ns_high")),
    # Set only where the build is on its project's line of commits: not edited, and not a pull request.
    sa.Column("committed", Timestamp),
    # See ranking.py.
    *_texts("board", "contest"),
    sa.Column("merit", sa.Integer, nullable=False),
    *(sa.Column(name, sa.Boolean, nullable=False) for name in ("newest", "founded")),
    sa.Index("newest_results", "newest", "board"),
    sa.Index("founded_results", "founded", "board"),
    sa.Index("results_by_time", "created", "run"),
    sa.Index("results_by_variant", "variant", "machine", "created", "run"),
    sa.Index("results_by_board", "board", "variant", "created", "run"),
    sa.Index("results_by_commit", "board", "variant", "operation", "committed"),
)
