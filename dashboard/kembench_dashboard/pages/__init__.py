"""The pages. Each module lists its own routes; the menu follows the order here."""

from kembench_dashboard.pages import (
    build,
    compare,
    fleet,
    home,
    leaderboard,
    machines,
    runs,
    suites,
    variants,
    versus,
)

ROUTES = [
    route
    for module in (home, leaderboard, versus, suites, variants, machines, runs, build, compare, fleet)
    for route in module.ROUTES
]
