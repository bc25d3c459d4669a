"""How the rows of a result are named and ordered for people."""

LABELS = {
    "milo": "MILO",
    "milo_last": "MILO, last iteration",
    "milo_oracle": "MILO, oracle's pick",
    "bc_expert": "Cloning, expert pairs",
    "bc_offline": "Cloning, offline data",
    "bc_both": "Cloning, both",
    "offline": "Offline data",
    "expert": "Expert",
    "random": "Random actions",
}
POLICIES = ("milo", "bc_expert", "bc_offline", "bc_both")
ONLINE_METRIC = "return.policy"
