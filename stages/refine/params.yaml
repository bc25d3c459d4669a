# `understudy refine` writes this: each round, with what it follows from.
rounds: {}
