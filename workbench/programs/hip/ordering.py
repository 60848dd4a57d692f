"""Which operations a GPU would have finished before others begin: a vector clock for each stream.

Where HIP's documents leave it open whether a call waits, it is taken to.
"""

from workbench.programs.stream_races import Order, Queue, VectorClock


def _joined(*clocks: VectorClock) -> VectorClock:
    queues = {queue for clock in clocks for queue in clock if not queue.is_gone}
    return {queue: max(clock.get(queue, 0) for clock in clocks) for queue in queues}


class Ordering:
    def __init__(self) -> None:
        self.legacy = self.current = Queue()
        self._awaited: VectorClock = {}
        self._blocking: VectorClock = {}
        self._everything: VectorClock = {}
        self.has_streams = False

    def begin(self, queue: Queue) -> None:
        """The next operation goes to `queue`."""
        implied = self._blocking if queue is self.legacy else self.legacy.clock
        clock = dict(_joined(queue.clock, self._awaited, implied if queue.is_blocking else {}))
        clock[queue] = clock.get(queue, 0) + 1
        self.has_streams |= queue is not self.legacy
        self.current = queue
        self.follow(clock)

    def follow(self, clock: VectorClock) -> None:
        """The current queue's later operations come after `clock`."""
        queue = self.current
        queue.clock = _joined(queue.clock, clock)
        self._everything = _joined(self._everything, queue.clock)
        if queue.is_blocking:
            self._blocking = _joined(self._blocking, queue.clock)

    def wait_for(self, clock: VectorClock) -> None:
        """The host does."""
        self._awaited = _joined(self._awaited, clock)

    def wait_for_all(self) -> None:
        self._awaited = self._everything

    def of_launch(self) -> Order | None:
        """None while the program has only the one stream."""
        queue = self.current
        return Order(queue, queue.clock, self._awaited) if self.has_streams else None


ordering = Ordering()
