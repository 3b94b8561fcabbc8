"""Runs, their files and results, machines and tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _run_number() -> sa.Column[int]:
    return sa.Column("run", sa.Integer, sa.ForeignKey("runs.number"), primary_key=True, autoincrement=False)


def upgrade() -> None:
    state = op.create_table(
        "state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(state, [{"id": 1, "generation": 0}])

    op.create_table(
        "runs",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("created", TIME, nullable=False),
        sa.Column("received", TIME, nullable=False),
        sa.Column("sender", sa.Text),
        *_texts("origin", "source", "machine", "cpu", "label", "counter", "units", "commit"),
        sa.Column("suite", sa.Text),
        sa.Column("interrupted", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("rows", "noisy", "failed", "file_bytes")),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("retracted", TIME),
        sa.Column("retracted_by", sa.Text),
        sa.Column("retraction_reason", sa.Text),
    )
    op.create_index("runs_by_time", "runs", ["created", "number"])
    op.create_index("runs_by_machine", "runs", ["machine", "created", "number"])
    op.create_index("runs_by_suite", "runs", ["suite", "created", "number"])

    op.create_table("run_files", _run_number(), sa.Column("data", sa.LargeBinary, nullable=False))

    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        *_texts("name", "scopes"),
        sa.Column("created", TIME, nullable=False),
        sa.Column("revoked", TIME),
    )
    in_force = sa.text("revoked IS NULL")
    op.create_index(
        "tokens_in_force", "tokens", ["name"], unique=True, sqlite_where=in_force, postgresql_where=in_force
    )

    op.create_table(
        "machines",
        sa.Column("key", sa.Text, primary_key=True),
        *_texts("cpu", "architecture", "microarchitecture", "counter_kind"),
        sa.Column("features", sa.JSON, nullable=False),
        sa.Column("runs", sa.Integer, nullable=False),
        sa.Column("newest", sa.Integer, sa.ForeignKey("runs.number"), nullable=False),
    )

    op.create_table("outlines", _run_number(), sa.Column("data", sa.LargeBinary, nullable=False))

    op.create_table(
        "variants",
        _run_number(),
        sa.Column("name", sa.Text, primary_key=True),
        *_texts("title", "kind", "security", "caveat"),
        sa.Column("level", sa.Integer),
        sa.Column("baseline", sa.Text),
        *(sa.Column(name, sa.BigInteger) for name in ("pk", "sk", "ct", "ss")),
    )

    op.create_table(
        "builds",
        _run_number(),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        *_texts("revision", "toolchain_version", "source_digest", "binary_digest", "checks"),
        sa.Column("validates_inputs", sa.Boolean, nullable=False),
        sa.Column("code_bytes", sa.BigInteger),
    )

    statistics = ("median", "mean", "q1", "q3", "stq1", "stq2", "stq3", "ci_low", "ci_high")
    op.create_table(
        "results",
        _run_number(),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("build", sa.Integer, nullable=False),
        sa.Column("created", TIME, nullable=False),
        *_texts("series", "machine", "variant", "backend", "toolchain", "operation"),
        *_texts("unit", "status", "note"),
        *(sa.Column(name, sa.Double) for name in statistics),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("samples", "slices", "quiet_slices")),
        sa.Column("stack_bytes", sa.BigInteger),
        sa.Column("launch_medians", sa.LargeBinary, nullable=False),
        sa.Column("sketch", sa.LargeBinary, nullable=False),
    )
    op.create_index("results_by_time", "results", ["created", "run"])
    op.create_index("results_by_variant", "results", ["variant", "machine", "created", "run"])

    op.create_table(
        "latest",
        sa.Column("series", sa.Text, primary_key=True),
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("created", TIME, nullable=False),
        *_texts("machine", "variant", "backend", "toolchain", "operation"),
    )
    op.create_index("latest_by_machine", "latest", ["machine"])
    op.create_index("latest_by_variant", "latest", ["variant"])
