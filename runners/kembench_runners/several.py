from kembench_runners.execute import check, execute

__all__ = ["check", "execute"]
