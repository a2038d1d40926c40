"""The work of `fastgibbs topics`, whose flags are in ../topics.py."""
