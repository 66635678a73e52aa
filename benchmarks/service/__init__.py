"""The service and its engine, beside a peer and beside earlier releases. Each module runs alone."""
