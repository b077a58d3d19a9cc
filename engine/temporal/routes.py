"""Which workers look after a row: those on its workflow's task queue."""

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client


class Routes:
    def __init__(self) -> None:
        self._namespace_ids: dict[tuple[str, str], str] = {}

    async def of(self, client: Client, task_queue: str) -> str:
        """Names the namespace by its id, so that a worker on another cluster never takes a row for lost."""
        address = client.service_client.config.target_host, client.namespace
        if address not in self._namespace_ids:
            request = DescribeNamespaceRequest(namespace=client.namespace)
            response = await client.workflow_service.describe_namespace(request, retry=True)
            self._namespace_ids[address] = response.namespace_info.id
        return f"{self._namespace_ids[address]} {task_queue}"
