"""The folder of one command, which is the truth behind every view."""
