"""The bounded queue between IMPALA's actors and its learner.

It holds orders: an actor, and the version of the weights that it is to play with. Each actor has
`config.queue` of them, and gets the next when the learner takes one. The orders and the actors'
last states are enough to redo whatever a dead actor, or an interrupted run, had not delivered.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from ...core.errors import UnderstudyError
from ...core.state import Stateful
from .actor import Delivery, State, Weights
from .config import ImpalaConfig

_DEATHS_IN_A_ROW = 5


class ActorPool(Protocol):
    """A pool hosts the actors, each of which carries out its orders in turn."""

    def hire(self, actor: int, state: State | None) -> None: ...

    def order(self, actor: int, weights: Weights) -> Any:
        """Ask for an unroll, and return a ticket for it."""

    def first_ready(self, tickets: Sequence[Any]) -> int: ...

    def collect(self, ticket: Any) -> Delivery | None:
        """Wait for the unroll, or return None if its actor has died."""


class UnrollQueue(Stateful):
    state_fields = ("_orders", "_weights", "_states", "_version", "restarts")

    def __init__(self, pool: ActorPool, config: ImpalaConfig):
        self._pool, self._config, self._version, self.restarts = pool, config, -1, 0
        self._orders = [(x, 0) for _ in range(config.queue) for x in range(config.actor_count)]
        self._weights: dict[int, Weights] = {}
        self._states: list[State | None] = [None] * config.actor_count
        self._tickets: list[Any] = []

    @property
    def _offered(self) -> int:
        return max(0, self._version - self._config.lag)

    def publish(self, weights: Weights) -> None:
        self._version += 1
        self._weights[self._version] = {k: x.to("cpu", copy=True) for k, x in weights.items()}
        ordered = {version for _, version in self._orders}
        self._weights = {
            k: x for k, x in self._weights.items() if k >= self._offered or k in ordered
        }

    def _start(self, actor: int) -> None:
        self._pool.hire(actor, self._states[actor])
        for place, (owner, version) in enumerate(self._orders):
            if owner == actor:
                self._tickets[place] = self._pool.order(actor, self._weights[version])

    def _next_place(self) -> int:
        if self._config.in_order:
            return 0
        firsts: dict[int, int] = {}
        for place, (actor, _) in enumerate(self._orders):
            firsts.setdefault(actor, place)
        places = list(firsts.values())
        return places[self._pool.first_ready([self._tickets[place] for place in places])]

    def take(self) -> tuple[int, int, Delivery]:
        """Return the next unroll's actor, the age of its weights in updates, and the delivery."""
        if not self._tickets:
            self._tickets = [None] * len(self._orders)
            for actor in range(self._config.actor_count):
                self._start(actor)
        place, deaths = self._next_place(), 0
        actor, version = self._orders[place]
        while (delivery := self._pool.collect(self._tickets[place])) is None:
            if (deaths := deaths + 1) == _DEATHS_IN_A_ROW:
                raise UnderstudyError(
                    f"actor {actor} died {deaths} times at the same step: its simulator crashes, "
                    "or memory is short"
                )
            self.restarts += 1
            self._start(actor)
        del self._orders[place], self._tickets[place]
        self._states[actor] = delivery.state
        self._orders.append((actor, self._offered))
        self._tickets.append(self._pool.order(actor, self._weights[self._offered]))
        return actor, self._version - version, delivery
