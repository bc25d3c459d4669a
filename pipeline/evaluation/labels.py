"""How the rows of a result are named and ordered for people."""

LABELS = {
    "milo": "MILO",
    "bc_expert": "Cloning, expert pairs",
    "bc_offline": "Cloning, offline data",
    "bc_both": "Cloning, both",
    "offline": "Offline data",
    "expert": "Expert",
    "random": "Random actions",
}
POLICIES = ("milo", "bc_expert", "bc_offline", "bc_both")
