"""Online and free of I/O: from a generation's records to an order and its experts."""
