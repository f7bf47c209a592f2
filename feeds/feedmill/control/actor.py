"""On whose behalf something is done."""

from dataclasses import dataclass

from feedmill.model.errors import Forbidden


@dataclass(frozen=True)
class Actor:
    """A user, schedule or operator who acts for one tenant, with their privileges."""

    name: str
    tenant: str
    # None is every privilege, as Airflow's operators and schedules have.
    privileges: frozenset[str] | None = None
    # The jobs that an API key is limited to, each as `batchId/jobId`. None is every job.
    jobs: frozenset[str] | None = None

    def sees_job(self, batch_id: str, job_id: str) -> bool:
        return self.jobs is None or f"{batch_id}/{job_id}" in self.jobs

    def may(self, privilege: str | None) -> bool:
        return privilege is None or self.privileges is None or privilege in self.privileges

    def require(self, privilege: str | None) -> None:
        if not self.may(privilege):
            raise Forbidden(f"This needs the privilege foundation:{privilege}")

    def owns(self, named: object) -> None:
        """Refuse an `instanceId` other than the request's own."""
        if named is not None and named != self.tenant:
            raise Forbidden(f"instanceId: This request is for '{self.tenant}' and cannot name another tenant")
