"""The service and its engine, beside a Faust agent and beside the first release. Each module runs alone."""
