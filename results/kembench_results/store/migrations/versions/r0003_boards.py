"""Boards: results compete within one sender's runs. The new columns are filled from the run files."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _add(table: str, kind: sa.types.TypeEngine[Any], default: str, *names: str) -> None:
    for name in names:
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def upgrade() -> None:
    op.drop_table("latest")
    op.execute("DELETE FROM results")
    op.create_table("featured", sa.Column("sender", sa.Text, primary_key=True))
    _add("runs", sa.Text(), "", "board", "microarchitecture")
    _add("runs", sa.DateTime(timezone=True), "1970-01-01 00:00:00", "dated")
    _add("variants", sa.Text(), "", "known_answers")
    _add("results", sa.Text(), "", "board", "contest", "more_figures")
    _add("results", sa.Integer(), "0", "merit")
    _add("results", sa.Boolean(), "0", "newest", "founded")
    op.create_index("runs_by_board", "runs", ["board", "dated", "number"])
    op.create_index("newest_results", "results", ["newest", "board"])
    op.create_index("founded_results", "results", ["founded", "board"])
    op.create_index("results_by_board", "results", ["board", "variant", "created", "run"])
