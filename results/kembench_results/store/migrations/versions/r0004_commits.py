"""Where each build's code is from, each result's constant-time outcome and time, and what a run measured.

The new columns are filled from the run files.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXTS = {
    "runs": ("measured", "project", "purpose"),
    "builds": ("packed_commit", "packed_upstream", "vector_code"),
    "results": ("constant_time", "constant_time_detail"),
}


def upgrade() -> None:
    for table, names in TEXTS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.add_column("results", sa.Column("committed", sa.DateTime(timezone=True)))
    op.create_index("results_by_commit", "results", ["board", "variant", "operation", "committed"])
    op.add_column("results", sa.Column("empty", sa.Boolean, nullable=False, server_default="0"))
    for name in ("ns_median", "ns_low", "ns_high"):
        op.add_column("results", sa.Column(name, sa.Double))
