// The tenant's own SFTP and HTTPS sources. A secret is sent once, and never comes back.

import { every, post, write } from "../shared/api.js";
import { deleteButton } from "../shared/definitions.js";
import { box, fill, h } from "../shared/dom.js";
import { list, moment, words } from "../shared/format.js";
import { asking, button, dialog, field, fields, tick, values } from "../shared/forms.js";
import { actions, badge, card, code, empty, failure, folded, muted, notice, page, twoLines } from "../shared/parts.js";
import { filled, refresh } from "../shared/place.js";
import { transferTest } from "../shared/remote-files.js";
import { may } from "../shared/session.js";
import { table } from "../shared/table.js";

const TYPES = [
  ["sftp", "SFTP"],
  ["https", "HTTPS"],
];
const SECRETS = ["password", "privateKey", "passphrase", "query"];

const secretField = (label, name, source, more) =>
  field(label, name, {
    type: "password",
    autocomplete: "new-password",
    placeholder: source.secrets?.includes(name) && "Kept. Type to replace it",
    ...more,
  });

/** Shows the server's fingerprint, and pins its key only once the user has accepted that. */
function hostKeyFields(source, address) {
  const pinned = h("input", { type: "hidden", name: "hostKey", value: source.hostKey });
  const state = (fingerprint) =>
    fingerprint
      ? notice("good", "Pinned host key", code(fingerprint))
      : notice("", "No host key is pinned yet", "It makes sure that your login goes to this server alone.");
  const shown = box("live", state(source.fingerprint));
  const offer = ({ hostKey, fingerprint }) => {
    const pin = () => {
      pinned.value = hostKey;
      fill(shown, state(fingerprint));
    };
    if (hostKey === pinned.value) return pin();
    const advice = "Compare it with the fingerprint that the server's owner gave you.";
    const title = pinned.value ? "The server shows another key than the pinned one" : "The server shows this key";
    fill(shown, notice("warn", title, code(fingerprint), advice, actions(button("Pin this key", pin))));
  };
  const read = () => post("sources/host-key", address()).then(offer, (error) => fill(shown, failure(error)));
  return [pinned, shown, actions(button("Get host key", read))];
}

const sftpFields = (source, address) => [
  fields(
    field("Username", "username", { value: source.username, required: true }),
    secretField("Password", "password", source),
  ),
  folded(
    "Log in with a key",
    box(
      "stack",
      secretField("Private key", "privateKey", source, { type: "lines", class: "long", autocomplete: "off" }),
      secretField("Passphrase", "passphrase", source),
    ),
  ),
  hostKeyFields(source, address),
];

const httpsFields = (source) => [
  fields(
    field("Username", "username", { value: source.username, hint: "Leave it blank for a bearer token." }),
    secretField("Password or token", "password", source),
  ),
  secretField("Query", "query", source, { hint: "What follows the ? in a file's address, such as key=1234." }),
  folded(
    "Trust a private authority",
    field("Certificate, as PEM", "caCertificate", { type: "lines", class: "long", value: source.caCertificate }),
  ),
];

function sourceFields(source = {}) {
  const address = () => {
    const { host, port } = values(inputs);
    return filled({ host, port });
  };
  const ofType = (type) => (type === "https" ? httpsFields(source) : sftpFields(source, address));
  const login = box("live", ofType(source.type));
  const inputs = box(
    "contents",
    !source.sourceId &&
      fields(
        field("Name", "sourceId", {
          required: true,
          pattern: "[A-Za-z0-9][\\w.\\-]*",
          hint: "Letters, digits and dashes, such as acme.",
        }),
        field("Type", "type", { options: TYPES, onchange: ({ target }) => fill(login, ofType(target.value)) }),
      ),
    fields(
      field("Host", "host", { value: source.host, required: true, hint: "An operator must have allowed it." }),
      field("Port", "port", { type: "number", min: 1, max: 65535, value: source.port, placeholder: "The usual" }),
    ),
    field("Folder", "folder", { value: source.folder, hint: "Jobs can reach only what is below it." }),
    login,
  );
  return inputs;
}

const newSource = () =>
  may("createBatch") &&
  asking("New source", {
    title: "New source",
    submit: "Create source",
    style: "primary",
    content: () => sourceFields(),
    work: (given) => post("sources", filled(given)).then(refresh),
  });

const secretNames = (source) => list(source.secrets.map((name) => words(name).toLowerCase()));

function edit(source) {
  const work = ({ forget, ...given }) => {
    // A blank secret stays as it is, unless the user chose to forget it.
    const differs = ([name, value]) => (SECRETS.includes(name) ? value || forget : value !== source[name]);
    const changes = Object.fromEntries(Object.entries(given).filter(differs));
    return write("PATCH", `sources/${source.sourceId}`, changes).then(refresh);
  };
  const content = () => [
    sourceFields(source),
    source.secrets.length > 0 && tick(`Forget the kept ${secretNames(source)}`, { name: "forget" }),
  ];
  return may("updateBatch") && asking("Edit", { title: `Edit “${source.sourceId}”`, submit: "Save", content, work });
}

function remove({ sourceId }) {
  const loss = "Its secrets are erased. Jobs and schedules that use it will fail.";
  return deleteButton("Delete", `sources/${sourceId}`, `Delete the source “${sourceId}”?`, loss);
}

function browse({ sourceId: connection, type }) {
  const content = () => {
    const hint = type === "sftp" ? "Such as stock/*.csv." : "One file's name, such as stock.csv.";
    const files = field("Files", "pattern", { value: type === "sftp" ? "*" : "", hint });
    return [files, transferTest(() => ({ fetchFrom: { connection, ...values(files) } }))];
  };
  const open = () => dialog(`Files of “${connection}”`, content);
  return (may("createBatch") || may("updateBatch")) && button("Files", open);
}

const address = ({ type, host, port, folder }) => twoLines(`${type}://${host}:${port}`, folder);

const COLUMNS = [
  ["Source", (source) => [twoLines(source.sourceId), !source.allowed && badge("Host not allowed", "bad")]],
  ["Address", address],
  ["Login", (source) => twoLines(source.username ?? muted("No username"), secretNames(source))],
  ["Changed", (source) => twoLines(moment(source.updatedAt), source.updatedBy), "nowrap"],
  ["Actions", (source) => actions(browse(source), edit(source), remove(source)), "controls"],
];
const GRANTED = [
  ["Connection", (choice) => choice.connection],
  ["Used for", (choice) => words(list(choice.uses))],
];

export async function sourcesScreen() {
  const [sources, connections] = await Promise.all([every("sources"), every("connections")]);
  const granted = connections.filter((choice) => !choice.own);
  return page(
    {
      title: "Sources",
      note: "Servers that jobs fetch files from, or deliver exports to.",
      controls: newSource(),
    },
    card(
      { title: "Your sources" },
      sources.length
        ? table("Sources", COLUMNS, sources)
        : empty("No sources yet", "Add a supplier's SFTP or HTTPS server, then name it in a job."),
    ),
    granted.length > 0 && card({ title: "Granted by an operator" }, table("Granted", GRANTED, granted)),
  );
}
