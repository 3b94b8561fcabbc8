"""Alembic revisions. `versions/rNNNN_topic.py` has the revision id `NNNN`; the highest is the head."""
