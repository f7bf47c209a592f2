// The fields of a job that start it by itself, and that say how often its files should come.

import { jobName } from "./api.js";
import { field, fields, tick } from "./forms.js";
import { may } from "./session.js";

/** Whether `other` is the job itself or runs after it, so that choosing it would make a cycle. */
function follows(other, job, jobs) {
  if (!other) return false;
  const before = jobs.find((each) => jobName(each) === other.chain?.after);
  return jobName(other) === jobName(job) || follows(before, job, jobs);
}

/** `jobs` are all of the tenant's. A new `job` has no ids yet. */
export function chainFields(feed, job, jobs) {
  const { after, onSaleChange, expectEveryHours } = job.jobParams ?? {};
  const mayChain = may("executeBatch") && !feed?.privilege;
  const choices = jobs
    .filter((other) => !follows(other, job, jobs))
    .map((other) => [jobName(other), `${other.name} (${jobName(other)})`]);
  return [
    fields(
      mayChain &&
        field("Run after", "jobParams.after", {
          options: [["", "No other job"], ...choices],
          value: after,
          hint: "It then starts by itself when that job completes.",
        }),
      feed?.parameters.properties.sender &&
        feed.direction === "import" &&
        field("A file is due every … hours", "jobParams.expectEveryHours", {
          type: "number",
          min: 0,
          step: "any",
          value: expectEveryHours,
          hint: "After that its sender is late. If blank, this is learned from the files.",
        }),
    ),
    mayChain &&
      feed?.jobType === "CHANNEL_EXPORT" &&
      tick("Also run when a sale starts or ends", { name: "jobParams.onSaleChange", checked: onSaleChange }),
  ];
}
