"""How Understudy marks its own HDF5 files. Here, so that stages do not depend on the readers."""

HDF5_VERSION = 1
EPISODES_FORMAT = "understudy.episodes"
