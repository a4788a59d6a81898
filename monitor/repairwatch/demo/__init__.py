"""The demo: recorded replies of a real model, served on loopback and probed like any other endpoint."""
