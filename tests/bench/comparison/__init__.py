"""The rows of `make bench`. Each module measures one, and says how in its first lines."""
