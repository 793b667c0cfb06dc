"""Forecast hubs in the hubverse format: from a hub's folder to a round's submission.

A hub's model output is a long table: task columns (a round's date, a target date, a location and so
on), `output_type`, `output_type_id` and `value`. Each model has a folder with a file per round.
"""
