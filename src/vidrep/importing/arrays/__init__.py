"""Make a recording of named arrays, whether they came from a file, from Minari or from Python."""
