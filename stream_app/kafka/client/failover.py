"""aiokafka's client, changed so that one dead or frozen broker holds nothing up.

A frozen broker accepts connections and answers nothing. aiokafka waits out its whole request timeout for
it, again for each kind of request, and meanwhile opens no connection to any other broker. A short timeout is
no cure, because a large fetch on a slow link looks the same. So this client follows three rules:

1. What any broker can answer is put to a second one if the first is slow. The first answer counts.
2. While one broker's answer is overdue, the others are asked whether it is still in the cluster. The request
   fails as soon as it is not, which is when its partitions get new leaders.
3. A request that finds its connection closed is sent once more on a new one. Brokers close connections that
   are idle or whose SASL session has expired (KIP-368), and that is no fault.
"""

import asyncio
import inspect
import random
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.client import ConnectionGroup
from aiokafka.cluster import ClusterMetadata
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import Failure
from stream_app.kafka.client.tokens import connect

#: The keyword arguments that all of aiokafka's clients share.
Options = dict[str, Any]
Address = tuple[str, int]

# All in seconds.
_ASK_NEXT_AFTER = 0.5
_OVERDUE_AFTER = 1.0
_BETWEEN_UPDATES = 0.1

#: Questions for any broker have connections of their own, so that they never queue behind a waiting fetch.
_ANY_BROKER = max(ConnectionGroup) + 1
_CONNECTION_OPTIONS = inspect.signature(AIOKafkaConnection).parameters


def connection_options(options: Options) -> Options:
    """Those of a client's options that a single connection takes."""
    return {key: value for key, value in options.items() if key in _CONNECTION_OPTIONS}


class Client(AIOKafkaClient):  # type: ignore[misc]
    @classmethod
    def adopt(cls, client: AIOKafkaClient, options: Options) -> "Client":
        """Turn a client that has not started into one of these. Producers and consumers make their own."""
        client.__class__ = cls
        client._options = connection_options(options)
        client._connecting = defaultdict(asyncio.Lock)
        client._updated_at, client._closed = 0.0, False
        adopted: Client = client
        return adopted

    @property
    def advertised(self) -> list[Address]:
        """Where the brokers that are in the cluster say that they are, in random order."""
        addresses = [(broker.host, broker.port) for broker in self.cluster.brokers()]
        return random.sample(addresses, len(addresses))

    async def ask_any(self, request: object, addresses: Sequence[Address] = ()) -> Any:
        """The first answer from `addresses`. By default, from the known brokers and then the configured."""
        untried = list(dict.fromkeys(addresses or [*self.advertised, *(host[:2] for host in self.hosts)]))
        attempts: set[asyncio.Task[Any]] = set()
        try:
            while True:
                if untried:
                    attempts.add(asyncio.create_task(self._exchange(untried.pop(0), _ANY_BROKER, request)))
                done, attempts = await asyncio.wait(
                    attempts, timeout=_ASK_NEXT_AFTER, return_when=asyncio.FIRST_COMPLETED
                )
                for attempt in done:
                    if not isinstance(error := attempt.exception(), errors.KafkaError):
                        return attempt.result()
                if not untried and not attempts:
                    raise errors.NodeNotReadyError("no broker answers") from error
        finally:
            for attempt in attempts:
                attempt.cancel()

    async def send(
        self, node_id: int, request: object, *, group: int = ConnectionGroup.DEFAULT, wait: float = 0
    ) -> Any:
        """One broker's answer. `wait` is how long the request lets it take, in seconds."""
        address = self._address(node_id)
        return await self._unless_dropped(node_id, group, self._exchange(address, group, request), wait)

    async def ready(self, node_id: int, *, group: int = ConnectionGroup.DEFAULT) -> bool:
        try:
            await self._unless_dropped(node_id, group, self._connect(self._address(node_id), group))
        except errors.KafkaError:
            return False
        return True

    async def bootstrap(self) -> None:
        self.cluster.update_metadata(await self.ask_any(MetadataRequest([])))
        self._sync_task = asyncio.create_task(self._md_synchronizer())

    async def coordinator_lookup(self, coordinator_type: int, coordinator_key: str) -> int:
        response = await self.ask_any(FindCoordinatorRequest(coordinator_key, coordinator_type))
        if response.error_code:
            raise errors.for_code(response.error_code)
        return int(response.coordinator_id)

    async def close(self) -> None:
        self._closed = True
        await super().close()

    async def _metadata_update(self, cluster_metadata: ClusterMetadata, topics: Iterable[str] | None) -> bool:
        # While a partition has no leader, aiokafka's producer asks again without a pause.
        await asyncio.sleep(self._updated_at + _BETWEEN_UPDATES - time.monotonic())
        request = MetadataRequest(None if topics is None else list(topics), allow_auto_topic_creation=False)
        try:
            cluster_metadata.update_metadata(await self.ask_any(request))
        except errors.KafkaError:
            return False
        finally:
            self._updated_at: float = time.monotonic()
        return True

    def _address(self, node_id: int) -> Address:
        if (broker := self.cluster.broker_metadata(node_id)) is None:
            self.force_metadata_update()
            raise errors.NodeNotReadyError(f"broker {node_id} is not in the cluster")
        return broker.host, broker.port

    async def _unless_dropped(
        self, node_id: int, group: int, work: Coroutine[None, None, Any], wait: float = 0
    ) -> Any:
        """The result of `work` with one broker, unless the cluster drops that broker first."""
        address, task = self._address(node_id), asyncio.create_task(work)
        try:
            await asyncio.wait([task], timeout=wait + _OVERDUE_AFTER)
            while not task.done():
                if self.cluster.broker_metadata(node_id) is None:
                    if connection := self._conns.get((address, group)):
                        connection.close(CloseReason.CONNECTION_TIMEOUT)
                    raise errors.NodeNotReadyError(f"broker {node_id} has left the cluster")
                self.force_metadata_update()
                await asyncio.wait([task], timeout=_OVERDUE_AFTER)
            return task.result()
        except errors.KafkaError:
            self.force_metadata_update()
            raise
        finally:
            task.cancel()

    async def _exchange(self, address: Address, group: int, request: object) -> Any:
        old = self._conns.get((address, group))
        while True:
            connection = await self._connect(address, group)
            try:
                return await connection.send(request)
            except TimeoutError:
                connection.close(CloseReason.CONNECTION_TIMEOUT)
                raise errors.RequestTimedOutError from None
            except errors.KafkaConnectionError:
                if connection is not old:
                    raise
                connection.close(CloseReason.CONNECTION_BROKEN)

    async def _connect(self, address: Address, group: int) -> AIOKafkaConnection:
        key = address, group
        async with self._connecting[key]:
            if self._closed:
                # Not one of Kafka's errors, which a producer's background task would retry for ever.
                raise ConnectionAbortedError("the client is closed")
            if key not in self._conns or not self._conns[key].connected():
                try:
                    self._conns[key] = await connect(
                        *address, max_idle_ms=self._connections_max_idle_ms, **self._options
                    )
                except (OSError, Failure, errors.KafkaError) as error:
                    raise errors.NodeNotReadyError(f"cannot connect to {address[0]}:{address[1]}") from error
            return self._conns[key]
