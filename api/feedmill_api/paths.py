"""The paths and path parameters that routes share."""

from typing import Annotated

from fastapi import Path

BATCH = "/batches/{batchId}"
JOB = BATCH + "/jobs/{jobId}"
RUN = JOB + "/history/{runRequestId}"

BatchId = Annotated[str, Path(alias="batchId", examples=["pim-catalog-import"])]
JobId = Annotated[str, Path(alias="jobId", examples=["pim-catalog-import"])]
RunId = Annotated[str, Path(alias="runRequestId")]
