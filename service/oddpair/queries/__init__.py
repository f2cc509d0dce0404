"""The one query API, under the command line and Python alike."""
