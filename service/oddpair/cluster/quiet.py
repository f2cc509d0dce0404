"""Importing Quix without a word in the log. The intake's process runs this as its main module."""

import logging
import warnings

# A package that Quix imports for its schema registry warns, and turns that warning on itself.
with warnings.catch_warnings(record=True):
    import quixstreams  # noqa: F401

if __name__ == "__mp_main__":
    # Otherwise Quix logs there in a format of its own. The worker reports the intake's failure.
    logging.getLogger("quixstreams").addHandler(logging.NullHandler())
    logging.getLogger("quixstreams").propagate = False
