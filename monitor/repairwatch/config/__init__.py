"""The config file: its keys, the presets that fill them in, and the reading of it."""
