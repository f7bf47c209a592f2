// Calls to /v1, as the user of Airflow's session cookie.

import { h } from "./dom.js";
import { filled } from "./place.js";
import { session } from "./session.js";

export const V1 = new URL("../../", import.meta.url);
const UNREACHABLE = "The server cannot be reached. Check your connection, and try again.";

export class Problem extends Error {
  constructor({ message, errorCode, details }, status) {
    super(message ?? `The server answered with status ${status}`);
    Object.assign(this, { errorCode, details, status });
  }
}

export function send(method, url, body, token) {
  const headers = filled({
    Authorization: token && `Bearer ${token}`,
    "Content-Type": body && "application/json",
  });
  return fetch(url, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Problem({ message: UNREACHABLE });
  });
}

async function call(method, path, query, body) {
  const url = new URL(path, V1);
  url.search = new URLSearchParams(filled({ ...query, instanceId: session.tenant }));
  let reply;
  // The screen stays as it is behind the login, and the request is then sent again.
  while ((reply = await send(method, url, body)).status === 401) await session.signIn();
  if (!reply.ok) throw new Problem(await reply.json().catch(() => ({})), reply.status);
  return reply;
}

export const get = async (path, query) => (await call("GET", path, query)).json();

export async function write(method, path, body) {
  const reply = await call(method, path, {}, body);
  return reply.status === 204 ? null : reply.json();
}

export const post = (path, body = {}) => write("POST", path, body);

/** All the items of a list. */
export async function every(path, query) {
  const items = [];
  for (let page = 1; ; page++) {
    const found = await get(path, { ...query, page, pageSize: 1000 });
    items.push(...found.items);
    if (found.items.length < found.pageSize) return items;
  }
}

export const batchPath = ({ batchId }) => `batches/${batchId}`;
export const jobPath = (job) => `${batchPath(job)}/jobs/${job.jobId}`;
/** A job as another job's `after`, or an API key's `jobs`, names it. */
export const jobName = (job) => `${job.batchId}/${job.jobId}`;
export const schedulePath = (schedule) => `${jobPath(schedule)}/schedules/${schedule.scheduleId}`;
export const runPath = (run) => `${jobPath(run)}/history/${run.runRequestId}`;
export const execute = (job, parameters) => post(`${jobPath(job)}/execute`, { parameters });

/** One of our own links, under the name by which this browser knows the server. Others stay as they are. */
function near(link) {
  const { pathname, search, searchParams } = new URL(link);
  return searchParams.has("token") ? new URL(pathname.replace(/^.*?\/v1\//, "") + search, V1) : link;
}

export const saveLink = (link, name = "") => h("a", { href: near(link), download: name }).click();

/** Save a route's reply as a file. A plain link would open an error as a page. */
export async function saveReply(path, query, name) {
  const link = URL.createObjectURL(await (await call("GET", path, query)).blob());
  saveLink(link, name);
  setTimeout(() => URL.revokeObjectURL(link), 60_000);
}

/** Upload a file, telling `onProgress` the share that has gone. `fetch` cannot report that. */
export async function upload(file, onProgress) {
  const made = await post("batch-uploads", { fileName: file.name, fileSize: file.size });
  const request = new XMLHttpRequest();
  request.responseType = "json";
  request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
  request.open("PUT", near(made.presignedUrl));
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  if (request.status === 200) return made;
  throw new Problem(request.response ?? { message: "The file could not be uploaded. Try again." });
}
