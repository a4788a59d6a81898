"""Writes the files that a team starts from: a config, a suite, tickets and their answers."""
