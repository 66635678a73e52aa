"""The experiments of Wan, Chen and Zhang (2013), Section 5, run again."""
