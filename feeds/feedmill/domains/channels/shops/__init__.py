"""The channels that write the files of shops' own importers."""
