"""What is known of a whole fleet: the routines of its sources, and how widely each pair is seen."""
