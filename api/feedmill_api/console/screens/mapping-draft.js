// The mapping while it is edited: its settings and rules, and what the server makes of the file with them.

import { firstRows, inspect } from "./import-upload.js";
import { toEntries, toRecords, withoutDefaults } from "./mapping-rules.js";
import { filled } from "../shared/place.js";

// Where the table is, and how it is written.
const READING = ["encoding", "sheet", "headerRow", "recordPath"];
const SETTINGS = [
  ...READING,
  ...["extends", "headers", "values", "groupBy", "carryDown", "skip", "unpivot", "ignore"],
  ...["currency", "locale", "timezone", "sender"],
];
const TYPING_PAUSE_MS = 300;

const pick = (object, names) => filled(Object.fromEntries(names.map((name) => [name, object[name]])));
/** The server compares headers without their case, spacing and punctuation. */
export const fold = (header) => header.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

/** The names that a formula has in square brackets, outside its quoted texts. */
export const namedColumns = (formula) =>
  [...(formula ?? "").matchAll(/"[^"]*"|\[((?:[^[\]]|\[[^[\]]*\])*)\]/g)].flatMap(([, name]) => name ?? []);

/** What a file in our own columns amounts to, as a profile's records. */
function ownRecords({ entity, columns }) {
  const rule = ({ header, mapsTo }) =>
    mapsTo.map((to) => [to.slice(entity.length + 1), { column: [header] }]);
  return entity ? [{ entity, fields: Object.fromEntries(columns.flatMap(rule)) }] : [];
}

/** Sends `table` when the file's columns may have changed, and `results` after each reply. */
export class Draft extends EventTarget {
  #turn = 0;
  #timer;
  // What was mapped for columns that the present table lacks. It returns with them.
  #aside = { entries: [] };

  constructor({ feed, file, parameters, profile, shop }) {
    super();
    Object.assign(this, { feed, file, parameters, shop });
    this.settings = withoutDefaults(pick(profile, SETTINGS));
    this.#take(profile.records ?? []);
    // Until the user has mapped something, each new table brings its own suggestions.
    this.edited = Boolean(profile.profileId || profile.extends);
  }

  #take(records) {
    this.rules = toEntries(records, this.feed.entities);
    const takeConstant = (target) => {
      const fixed = ({ rule }) => rule.constant && !rule.column;
      const entry = this.entries.find((each) => each.target === target && fixed(each));
      this.remove(entry);
      return entry?.rule.constant;
    };
    this.settings.currency = takeConstant("prices.currency") ?? this.settings.currency;
    this.location = takeConstant("locationCode") ?? this.location;
  }

  get entries() {
    return this.rules.entries;
  }

  remove(entry) {
    this.rules.entries = this.entries.filter((each) => each !== entry);
  }

  /** A field has one source, so this takes the target from any other entry. */
  aim(entry, target) {
    this.rules.entries = this.entries.filter((each) => each === entry || !target || each.target !== target);
    if (!this.entries.includes(entry)) this.entries.push(entry);
    entry.target = target;
  }

  get profile() {
    const located = this.location ? [{ target: "locationCode", rule: { constant: this.location } }] : [];
    const rules = { ...this.rules, entries: [...located, ...this.entries] };
    const records = toRecords(rules, this.feed.entities, Boolean(this.settings.extends));
    const used = this.usedColumns.map(fold);
    const ignore = this.settings.ignore?.filter((header) => !used.includes(fold(header)));
    return { ...withoutDefaults(filled({ ...this.settings, ignore })), records };
  }

  get formulaColumns() {
    return [this.settings.skip, ...this.entries.map(({ rule }) => rule.formula)].flatMap(namedColumns);
  }

  get usedColumns() {
    const { unpivot, groupBy } = this.settings;
    const columns = this.entries.flatMap(({ rule }) => [rule.column, rule.defaultColumn, rule.when]);
    return [this.formulaColumns, columns, unpivot?.columns, groupBy].flat(2).filter(Boolean);
  }

  /** The profile with every setting spelt out, so that saving it also removes those that were emptied. */
  get whole() {
    const blank = Object.fromEntries(SETTINGS.map((name) => [name, null]));
    return { ...blank, headers: {}, values: {}, carryDown: [], ignore: [], ...this.profile };
  }

  /** The inspected sheet that is being mapped. */
  get sheet() {
    const sheets = this.seen?.sheets ?? [];
    const mapped = ({ columns }) =>
      columns.some(({ mapsTo, suggestion }) => mapsTo.length + suggestion.length);
    return sheets.find(({ name }) => name === this.settings.sheet) ?? sheets.find(mapped) ?? sheets[0];
  }

  get headers() {
    return this.sheet?.columns.map(({ header }) => header).filter(Boolean) ?? [];
  }

  async #ask(profile) {
    const turn = ++this.#turn;
    const parameters = { ...this.parameters, encoding: this.settings.encoding };
    const seen = await inspect(this.file, this.feed, { parameters, profile, useSaved: false }).catch(
      (error) => ({ error }),
    );
    if (turn !== this.#turn) return false;
    [this.error, this.asked] = [seen.error, profile];
    if (!seen.error) this.seen = seen;
    return true;
  }

  /** Find the table afresh, with these of the `READING` settings changed. */
  async locate(changes) {
    clearTimeout(this.#timer);
    Object.assign(this.settings, changes);
    if (!this.raw || "encoding" in changes) this.raw = await firstRows(this.file, this.settings.encoding);
    const choices = this.raw.encodings.map(({ encoding }) => encoding);
    // A rare encoding that someone named stays, but Unicode text is never anything else.
    const isStale = (now) =>
      !choices.includes(now) && [now, choices[0]].some((name) => name.startsWith("utf"));
    if (choices.length && isStale(this.settings.encoding ?? "utf-8"))
      return this.locate({ encoding: choices[0] });
    const place = pick(this.settings, ["sheet", "headerRow", "recordPath"]);
    const moved = Object.keys(changes).some((name) => name !== "encoding");
    if (moved || !this.edited) {
      // With no records, so that the columns of the last table cannot pull the header back to its row.
      if (!(await this.#ask(Object.keys(place).length ? place : undefined))) return;
      if (this.error) this.seen = null;
      else this.#keepOrSuggest();
    }
    if ((this.seen || !this.error) && !(await this.#ask(this.profile))) return;
    this.dispatchEvent(new Event("table"));
    this.dispatchEvent(new Event("results"));
  }

  #keepOrSuggest() {
    const { sheet, settings } = this;
    if (this.raw.sheets.length > 1 && !this.raw.recordPaths.length) settings.sheet = sheet.name;
    if (this.raw.recordPaths.length && this.seen.sheets.length > 1) settings.recordPath ??= sheet.recordPath;
    const present = (header) => this.headers.map(fold).includes(fold(header));
    if (settings.extends) return;
    if (!this.edited) return this.#take(this.seen.suggestedProfile?.records ?? ownRecords(sheet));
    const unpivot = settings.unpivot ?? this.#aside.unpivot;
    settings.unpivot = unpivot?.columns.some(present) ? unpivot : null;
    const made = [settings.unpivot?.name, settings.unpivot?.value];
    const fits = ({ rule }) => rule.column?.some((name) => present(name) || made.includes(name)) ?? true;
    const isFree = ({ target }) => !this.entries.some((entry) => entry.target === target);
    const entries = [...this.entries, ...this.#aside.entries.filter(isFree)];
    this.rules.entries = entries.filter(fits);
    this.#aside = {
      entries: entries.filter((entry) => !fits(entry)),
      unpivot: settings.unpivot ? null : unpivot,
    };
  }

  /** Call after an edit. The results follow once the user pauses. */
  changed() {
    this.edited = true;
    this.#turn++;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(async () => {
      if (await this.#ask(this.profile)) this.dispatchEvent(new Event("results"));
    }, TYPING_PAUSE_MS);
  }

  /** Why the mapping does not work on this file, if it does not. */
  async problem() {
    clearTimeout(this.#timer);
    if (await this.#ask(this.profile)) this.dispatchEvent(new Event("results"));
    return this.error?.details?.[0]?.message ?? this.error?.message ?? this.seen.problem;
  }

  /** The server's complaint about a formula, if it was this text that it could not parse. */
  syntaxError(formula) {
    const textAt = (path) => {
      const [, record, field] = /records\.(\d+)\.fields\.(.+)\.formula$/.exec(path) ?? [];
      return record
        ? this.asked.records[record].fields[field].formula
        : path.endsWith("skip") && this.asked.skip;
    };
    const details = Array.isArray(this.error?.details) ? this.error.details : [];
    return details.find(({ field }) => textAt(field ?? "") === formula)?.message;
  }
}
