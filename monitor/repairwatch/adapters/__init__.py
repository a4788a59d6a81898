"""Ways to reach a model. Each is prompt in, reply or unavailable out, with one request and no retry."""
