"""The second stage: from the incidents, routines and links of all sources to the problems of each fleet."""
