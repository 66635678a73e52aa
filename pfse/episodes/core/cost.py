"""What each piece of work is charged, in units of roughly a nanosecond.

Work is counted and never timed, so a budget runs out in the same place on every machine. Changing a number
here moves that place, and nothing else. Kernels read these as `cost.NAME`, which is how their cache knows
that it depends on this file.
"""

# Results. These stand for what the caller then does with an episode, and so they also bound memory.
#: A frequent episode of a whole sequence, and each of its steps.
RESULT, RESULT_STEP = 10_000, 400
#: A frequent episode of a window, which is kept and, when it is new, measured and published.
WINDOW_RESULT = 40_000

# Finding ends.
#: Starting an episode, and each event of its first type.
TRACE, TRACE_EVENT = 20, 2
#: Adding a step, each entry of the shorter of the two lists that are merged, and each end that results.
EXTEND, EXTEND_MERGE, EXTEND_END = 10, 15, 10
#: Finding all extensions of an episode at once, each of its ends, and each event that follows one.
SWEEP, SWEEP_END, SWEEP_FOLLOWER = 50, 6, 2
#: Each end that such a sweep writes, with and without its probabilities.
SWEEP_WRITE, SWEEP_WRITE_CERTAIN = 12, 3

# Bounds.
#: The count if every event were real, and each end that it reads.
COUNT, COUNT_END = 20, 3
#: The upper bound, each end that it adds up, and each end that it takes as a trial.
BOUND, BOUND_END, BOUND_TRIAL = 40, 1, 12

# Exact probabilities. Each update of a count distribution also costs 1 for this many live counts.
COUNTS_A_UNIT = 4
#: Collecting a segment, each event that is looked at for it, and each of its counts in the convolution.
SEGMENT, SEGMENT_EVENT, SEGMENT_COUNT = 40, 2, 4
#: Within one span: each time, each step at that time, and each step that an event matches.
PROGRESS_TIME, PROGRESS_STEP, PROGRESS_MATCH = 8, 2, 4
PROGRESS_COUNTS_A_UNIT = 3
#: The automaton: each time, each move of a state, and each word of that state.
AUTOMATON_TIME, AUTOMATON_MOVE, AUTOMATON_WORD = 40, 6, 3

# Sampling, for each batch of worlds: each time, each event that is drawn, and each step that is reset.
SAMPLE_TIME, SAMPLE_DRAW, SAMPLE_RESET = 20, 10, 4
#: A draw and a reset also cost 1 for this many worlds.
DRAWS_A_UNIT, RESETS_A_UNIT = 2, 4

# The distinct count.
#: Its automaton: each time, each move of a state, each word of a reading, and each word in a comparison.
READING_TIME, READING_STATE, READING_WORD, READING_PAIR_WORD = 80, 15, 6, 1
#: A greedy count of one world, each event of the segment, and each step of an occurrence that it finds.
GREEDY, GREEDY_EVENT, GREEDY_STEP = 20, 3, 6

# A sliding window.
#: A node of the tree, each of its new ends, and each event that follows one.
NODE, NODE_END, NODE_FOLLOWER = 100, 8, 10
#: A candidate. It is more than its turn takes, so that the budget also bounds the memory for its slack.
CANDIDATE = 60
#: Trying the bounds on a candidate, and each of its ends.
DECISION, DECISION_END = 60, 4

# The price of a window's candidates, which is set before they are examined.
#: Each event of a candidate's rarest type.
PRICE_EVENT = 4
#: The share of the work of exact probabilities that a window pays. It finds most of them already decided.
PRICED_SHARE = 1 / 4
#: Sampling a segment costs as much as carrying this many states through it.
SAMPLING_STATES = 1024
#: Past this many steps and this many counts, the automaton's cost for each event hardly grows.
PRICED_STEPS, PRICED_COUNTS = 12, 256

# The search for surprising episodes: a linked chain, and each event that its test of significance reads.
CHAIN, TEST_EVENT = 2_000, 50

# The paper's methods: a candidate, and each step of recognising its occurrences.
PAPER_CANDIDATE, PAPER_STEP = 50, 4
