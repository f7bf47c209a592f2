// An erasure stops at fields that the map of personal data lacks. Here the user says what they are.

import { execute, jobPath, write } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { asking, field, fields, tick } from "../shared/forms.js";
import { openRun } from "../shared/place.js";
import { runParameters } from "../shared/runs.js";
import { may } from "../shared/session.js";

const RULES = [
  ["", "Choose…"],
  ["export", "Personal: erase it"],
  ["erase", "Secret: erase it, never export it"],
  ["keep", "Not personal, or required: keep it"],
];

// Fields are known by their position, since a name with dots would be read as a path.
function question(name, at) {
  const reason = field("Reason for keeping it", `reason.${at}`, { disabled: true, required: true });
  const onchange = ({ target }) => (reason.querySelector("input").disabled = target.value !== "keep");
  return fields(field(name, `rule.${at}`, { options: RULES, required: true, onchange }), reason);
}

export function classify(run) {
  const names = run.result.fieldsToClassify;
  const work = async ({ rule, reason, remember }) => {
    const chosen = names.map((name, at) => [name, rule[at] === "keep" ? { keep: reason[at] } : rule[at]]);
    const rules = { ...run.jobConfig.classify, ...Object.fromEntries(chosen) };
    if (remember) await write("PATCH", jobPath(run), { jobParams: { classify: rules } });
    openRun(await execute(run, { ...runParameters(run), classify: rules, dryRun: true }));
  };
  return asking("Classify the fields", {
    title: "Classify the fields",
    submit: "Show who would be erased",
    style: "primary",
    content: () => [
      h("p", null, "These fields are on records that stay after an erasure. Say what is to become of each."),
      names.map(question),
      may("updateBatch")
        ? tick("Keep these answers for this job's later erasures", { name: "remember" })
        : h("p", { class: "muted" }, "This holds for one erasure. An administrator can make it last."),
    ],
    work,
  });
}
