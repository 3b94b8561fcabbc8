"""What the server's children inherit. Loaded before they are forked, it is ready at once and held once."""

import gc

import psycopg  # noqa: F401
import sqlalchemy.dialects.postgresql
import sqlalchemy.dialects.sqlite  # noqa: F401

from kembench_api import admission, boards, children, tables  # noqa: F401
from kembench_dashboard import assets, documents, papers, schemes

schemes.catalog()
documents.compile_templates()
for name in assets.files():
    assets.url(name)
for suite in papers.shipped().values():
    _ = suite.paper
# A collection writes to every object that it walks, which would give each child its own copy.
gc.freeze()
# A page makes thousands of objects and few cycles, so collecting after every 700 is wasted work.
gc.set_threshold(50_000)
