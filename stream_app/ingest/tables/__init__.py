"""Tables: the rows of a file, and the events, plans or attributes in them."""
