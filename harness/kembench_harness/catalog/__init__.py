"""Stage 1: what can be built, from manifests and from other people's folders."""

from kembench_harness.catalog.index import Catalog

__all__ = ["Catalog"]
