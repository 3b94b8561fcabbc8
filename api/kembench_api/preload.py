"""What the server's children inherit. Loaded before they are forked, it is ready at once and held once."""

import gc

import scipy.special  # noqa: F401

from kembench_api import admission, confined, drawers  # noqa: F401
from kembench_dashboard import assets, papers, rendering, schemes

schemes.catalog()
rendering.compile_templates()
for name in assets.files():
    assets.url(name)
for suite in papers.shipped().values():
    _ = suite.paper
# A collection writes to every object that it walks, which would give each child its own copy.
gc.freeze()
# A page makes thousands of objects and few cycles, so collecting after every 700 is wasted work.
gc.set_threshold(10_000)
