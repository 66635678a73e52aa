"""Files and payloads to batches of events.

Every input takes the same two steps. A reader finds each event's fields and hands them on as cells: `tables`
for CSV, Excel and Parquet, and `decoders` for JSON and all that can be turned into JSON. Then `columns` reads
the cells, so a time or a probability means the same wherever it comes from. `files` adds the checks that need
a whole file.
"""
