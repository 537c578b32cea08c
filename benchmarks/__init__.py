"""Speed and memory, beside other schedulers. Run `make bench ARGS=--help`."""
