"""The connection to Temporal, and polling its queues."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, Self

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from vigilo import __version__
from vigilo.cluster.workflow import RunWorkflow, WorkflowInput
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.support.timings import TIMINGS


class TemporalError(RunError):
    """Temporal failed, or did not answer."""


@dataclass(frozen=True, slots=True)
class Temporal:
    """A connection to Temporal for one store. Its methods raise TemporalError."""

    client: Client
    address: str
    queue: str
    """The queue is named after the store, so that two stores on one Temporal never take each other's work."""

    @classmethod
    async def connect(cls, address: str, store_id: str, identity: str | None = None) -> Self:
        try:
            config = ClientConfig.load_client_connect_config(disable_file=True)
        except (RuntimeError, OSError) as error:
            raise _bad_variable(error) from None
        config["target_host"] = address
        async with _explaining_errors(address):
            try:
                client = await Client.connect(**config, identity=identity, runtime=_runtime())
            except ValueError as error:
                raise _bad_variable(error) from None
            try:
                await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                message = f"Temporal at {address} has no namespace `{client.namespace}`"
                raise InputError(Problem(message, "Create it, or name another in TEMPORAL_NAMESPACE.")) from None
        return cls(client, address, f"vigilo-{store_id}")

    async def ensure_workflow(self, workflow_input: WorkflowInput) -> None:
        """Starts the run's workflow unless it is running. The store says what is left, so any may follow any."""
        async with _explaining_errors(self.address):
            await self.client.start_workflow(
                RunWorkflow.run,
                workflow_input,
                id=workflow_input.run_id,
                task_queue=self.queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_timeout=timedelta(seconds=TIMINGS.workflow_task_timeout),
            )

    async def await_workflow(self, run_id: str) -> None:
        async with _explaining_errors(self.address):
            with suppress(WorkflowFailureError):
                await self.client.get_workflow_handle(run_id).result()


class Poller:
    """One of the SDK's workers, polling one queue until it is stopped."""

    def __init__(self, worker: Worker) -> None:
        self.stopped = asyncio.create_task(worker.run())
        self._worker = worker
        self._stopping: asyncio.Task[None] | None = None

    def stop(self) -> None:
        """Asks for no more tasks. Those under way go on."""
        self._stopping = self._stopping or asyncio.create_task(self._worker.shutdown())


@asynccontextmanager
async def polling(temporal: Temporal, **options: Any) -> AsyncIterator[Poller]:
    """Polls for the block, with `options` for the SDK's worker. Raises TemporalError if that worker gave up."""
    poller = Poller(
        Worker(
            temporal.client,
            # Given none, the SDK would hash every module that is loaded.
            build_id=__version__,
            max_heartbeat_throttle_interval=timedelta(seconds=TIMINGS.heartbeat),
            graceful_shutdown_timeout=timedelta(seconds=TIMINGS.drain + TIMINGS.poller_shutdown),
            disable_eager_activity_execution=True,
            **options,
        )
    )
    try:
        yield poller
    finally:
        poller.stop()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(poller.stopped), TIMINGS.poller_shutdown)
        except RuntimeError as error:
            raise TemporalError(f"Temporal at {temporal.address} failed: {error.__cause__ or error}") from error


def _bad_variable(error: Exception) -> InputError:
    return InputError(Problem(f"a TEMPORAL_… variable cannot be used: {error}", "Correct it, or unset it."))


@cache
def _runtime() -> Runtime:
    # The SDK logs every failed poll of an outage, and every chunk that is handed back. A worker says each thing once.
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


@asynccontextmanager
async def _explaining_errors(address: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(TIMINGS.temporal_patience):
            yield
    except TimeoutError:
        raise TemporalError(f"Temporal at {address} did not answer in {TIMINGS.temporal_patience:g} s") from None
    except (RuntimeError, RPCError) as error:
        # The SDK prints its whole chain of causes, and the innermost is the one to act on.
        cause = (re.findall(r'message: "([^"]+)"', str(error)) or [str(error)])[-1]
        if "InvalidContentType" in cause:
            cause = "it does not answer in TLS. Set TEMPORAL_TLS=false, since TEMPORAL_API_KEY alone turns TLS on."
        raise TemporalError(f"Temporal at {address} failed: {cause}") from error
