"""One run over a table, from a state to the next. docs/architecture.md follows it through."""
