"""Private. Intervals, tests and searches over subsets. Knows nothing of prompts or HTTP."""
