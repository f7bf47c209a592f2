// A profile's records as a flat list of rules, in which a person maps each thing once, and back again.
//
// An entry is a `target` and a field's `rule`. A target is `prices.amount`, or a bare name such as `skuId`
// for an id that several entities share. Each record gets the ids that it needs from those.

import { words } from "../shared/format.js";
import { filled } from "../shared/place.js";

// The job or the mapping's settings give these where no column holds them.
const PARAMETERS = ["currency", "locationCode"];
const LIKELIEST = ["products", "skus", "prices", "inventoryPositions", "media"];

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const isSharedId = (entity, { name, required, references }) =>
  required && (Boolean(references) || same(entity.key, [name]));

/** A rule or a profile without the keys that hold only their defaults. */
export const withoutDefaults = (object) =>
  Object.fromEntries(
    Object.entries(object).filter(
      ([, value]) => value != null && value !== false && !same(value, []) && !same(value, {}),
    ),
  );

export function splitTarget(target) {
  const [entity, ...rest] = target.split(".");
  return rest.length ? { entity, name: rest.join(".") } : { name: target };
}

export function targetLabel(target) {
  const { entity, name } = splitTarget(target);
  return entity ? `${words(entity)}: ${words(name)}` : words(name);
}

/** The targets that a feed offers, as pairs of a group's title and its targets. */
export function targetGroups(entities) {
  const rank = ({ name }) => [...LIKELIEST, name].indexOf(name);
  const sorted = entities.toSorted((one, other) => rank(one) - rank(other));
  const names = (entity, shared) =>
    entity.columns.filter((column) => isSharedId(entity, column) === shared).map(({ name }) => name);
  return [
    ["What the row is about", [...new Set(sorted.flatMap((entity) => names(entity, true)))]],
    ...sorted.map((entity) => [
      words(entity.name),
      names(entity, false).map((name) => `${entity.name}.${name}`),
    ]),
  ];
}

/** `defaultColumn` alone means the same as a column that is set only when creating. */
function plainRule(stored) {
  const { defaultColumn, ...rule } = withoutDefaults(stored);
  if (defaultColumn && same(rule, {})) return { column: defaultColumn, createOnly: true };
  return filled({ ...rule, defaultColumn });
}

const sourceOf = (rule) => rule && [rule.column, rule.formula, rule.constant, rule.match];

/**
 * `entries` are what the screen edits. `options` holds the rest of each entity's record, and `others` the
 * records that the screen leaves alone: a second one for an entity, another sheet's, or another feed's.
 */
export function toEntries(records, entities) {
  const [rules, options, others] = [new Map(), {}, []];
  for (const record of records) {
    const { entity: name, fields, ...rest } = withoutDefaults(record);
    const entity = entities.find((each) => each.name === name);
    if (!entity || options[name] || rest.sheet || rest.implied) {
      others.push(record);
      continue;
    }
    options[name] = rest;
    for (const [field, stored] of Object.entries(fields)) {
      const rule = plainRule(stored);
      const shared = entity.columns.some((column) => column.name === field && isSharedId(entity, column));
      if (same(Object.keys(rule), ["parameter"])) continue;
      if (shared && !rules.has(field)) rules.set(field, rule);
      else if (!shared || !same(sourceOf(rules.get(field)), sourceOf(rule)))
        rules.set(`${name}.${field}`, rule);
      else if (rule.createOnly) rest.createOnlyIds = [...(rest.createOnlyIds ?? []), field];
    }
  }
  // `toRecords` makes a product of each SKU by itself.
  if (rules.has("skuId") && same(sourceOf(rules.get("productId")), sourceOf(rules.get("skuId")))) {
    rules.delete("productId");
    delete options.skus?.createOnlyIds;
  }
  return { entries: [...rules].map(([target, rule]) => ({ target, rule })), options, others, records };
}

/** With `partial`, the records join those of a shop's format, which has the ids already. */
export function toRecords({ entries, options, others, records }, entities, partial) {
  const usable = entries.filter(({ target, rule }) => target && !target.endsWith(".") && rule.formula !== "");
  const rulesOf = (entity) =>
    Object.fromEntries(
      usable
        .filter(({ target }) => splitTarget(target).entity === entity)
        .map(({ target, rule }) => [splitTarget(target).name, withoutDefaults(rule)]),
    );
  const ids = rulesOf(undefined);
  const wanted = new Set(usable.map(({ target }) => splitTarget(target).entity));
  const namesSkus = !partial && ids.skuId && !ids.skuId.match;
  // With no column for the product, each new SKU is its own product, and a stored SKU stays where it is.
  const ownProducts = namesSkus && !ids.productId && wanted.has("products");
  if (ownProducts) ids.productId = ids.skuId;
  if (namesSkus && ids.productId) wanted.add("skus");
  for (const name of Object.keys(ids)) {
    const takers = entities.filter(({ columns }) =>
      columns.some((each) => each.name === name && each.required),
    );
    if (!takers.some((entity) => wanted.has(entity.name))) wanted.add(takers[0]?.name);
  }

  const recordOf = (entity) => {
    const merge = entity.name === "products" && ids.skuId && { merge: true };
    const { createOnlyIds = [], ...rest } = options[entity.name] ?? { ...merge };
    const needed = ({ name }) => {
      const createOnly = createOnlyIds.includes(name) || (ownProducts && name === "productId");
      if (ids[name])
        return createOnly && !entity.key.includes(name) ? { ...ids[name], createOnly } : ids[name];
      return !partial && PARAMETERS.includes(name) ? { parameter: name } : null;
    };
    const required = entity.columns.filter((column) => column.required);
    const fields = filled(Object.fromEntries(required.map((column) => [column.name, needed(column)])));
    return { ...rest, entity: entity.name, fields: { ...fields, ...rulesOf(entity.name) } };
  };
  const edited = new Map(
    entities.filter(({ name }) => wanted.has(name)).map((each) => [each.name, recordOf(each)]),
  );
  if (!others.length) return [...edited.values()];
  // Whether a row holds a record depends on the records before it, so the stored order stays.
  const stored = records.map((record) => (others.includes(record) ? record : edited.get(record.entity)));
  return [...new Set([...stored, ...edited.values()])].filter(Boolean);
}

/** The first id that a record needs and that nothing gives, in words for the user. */
export function missingId(records, entities) {
  for (const { entity: name, fields } of records) {
    const entity = entities.find((each) => each.name === name);
    const lacks = (column) => column.required && entity.key.includes(column.name) && !fields[column.name];
    const column = entity?.columns.find(lacks);
    if (column) {
      const other = column.name === "skuId" ? ", or finds the SKU by its EAN" : "";
      return `${words(name)} need a column that gives the ${words(column.name)}${other}.`;
    }
  }
  return null;
}
