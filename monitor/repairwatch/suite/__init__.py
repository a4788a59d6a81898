"""The suite: a task, a schema and tickets, read from the user's files or the bundled ones."""
