"""The fleet: Procrastinate 3.10's queue, its machines and the outcome of each job. PostgreSQL only."""

from importlib.resources import files

from alembic import op

revision = "0002"
down_revision = "0001"

LAST_STEP = "03.04.00_50_post_add_retry_failed_job_procedure.sql"
TABLES = """
CREATE TABLE machines (
    name text PRIMARY KEY,
    worker_id bigint NOT NULL REFERENCES procrastinate_workers ON DELETE CASCADE,
    cpu text NOT NULL,
    architecture text NOT NULL,
    features text[] NOT NULL,
    mode text NOT NULL CHECK (mode IN ('container', 'in-place')),
    version text NOT NULL,
    stopped boolean NOT NULL
);
CREATE TABLE outcomes (
    job_id bigint PRIMARY KEY REFERENCES procrastinate_jobs ON DELETE CASCADE,
    run text CHECK (run ~ '^[0-9a-f]{64}$'),
    message text NOT NULL CHECK (length(message) <= 2000)
);
"""


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    # Its released migrations never change, whereas its schema is that of the version installed.
    steps = sorted((files("procrastinate") / "sql" / "migrations").iterdir(), key=lambda step: step.name)
    queue = ";\n".join(step.read_text() for step in steps if step.name <= LAST_STEP)
    # PostgreSQL cannot use a value in the transaction that adds it, so the states are there from the start.
    queue = queue.replace("'failed' ", "'failed', 'cancelled', 'aborting', 'aborted' ", 1)
    queue = queue.replace("ADD VALUE", "ADD VALUE IF NOT EXISTS")
    # A schema of its own is all that a worker's role is granted.
    before = connection.exec_driver_sql("SHOW search_path").scalar()
    script = f"CREATE SCHEMA queue; SET LOCAL search_path = queue; {queue}; {TABLES}"
    connection.exec_driver_sql(script, execution_options={"no_parameters": True})
    connection.exec_driver_sql("SELECT set_config('search_path', %s, true)", (before,))
