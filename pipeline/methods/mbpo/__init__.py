"""Online SAC that learns mostly inside a model of the simulator."""
