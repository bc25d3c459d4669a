"""IMPALA's actors in the test's own process, which is quicker to start than Ray."""

import copy
from collections import deque

from pipeline.methods.impala.config import ImpalaConfig
from pipeline.methods.impala.recipe import actor_makers, train


class LocalActorPool:
    """`deaths` are the numbers of the collections at which that ticket's actor is found dead."""

    def __init__(self, makers, deaths=()):
        self.makers, self.deaths, self.collections = makers, set(deaths), 0
        self.actors, self.orders, self.longest = {}, {}, 0

    def hire(self, actor, state):
        self.actors[actor], self.orders[actor] = self.makers[actor](copy.deepcopy(state)), deque()

    def order(self, actor, weights):
        self.orders[actor].append(weights)
        self.longest = max(self.longest, len(self.orders[actor]))
        return actor

    def first_ready(self, tickets):
        return tickets.index(0)  # Actor 0 is by far the fastest.

    def collect(self, ticket):
        self.collections += 1
        if self.collections in self.deaths:
            return None
        return copy.deepcopy(self.actors[ticket].unroll(self.orders[ticket].popleft()))


def train_on_local_actors(stage):
    """It stands in for the stage that starts Ray, whose threads would stay in this process."""
    config = stage.config("online", ImpalaConfig)
    train(stage, config, LocalActorPool(actor_makers(stage, config)))
