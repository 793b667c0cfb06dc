"""The field's other problems, each in a module of its own."""
