"""Ray actors on several levels feed one V-trace learner."""
