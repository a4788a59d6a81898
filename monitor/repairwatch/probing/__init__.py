"""Sending tickets: when, how many, within what quota, and the review that follows each run."""
