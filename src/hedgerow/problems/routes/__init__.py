"""Online shortest paths: a route a day, nearly as cheap as the best fixed route in hindsight."""

from hedgerow.problems.routes.network import Route
from hedgerow.problems.routes.router import Journey, Router

__all__ = ["Journey", "Route", "Router"]
