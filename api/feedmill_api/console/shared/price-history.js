// The price that was in force at each moment, worked out from the stored prices and the writes that led to them.

const DAY = 86_400_000;
const time = (text) => Date.parse(text);
const isDated = (price) => Boolean(price.startDate || price.endDate);

function amountAt(prices, moment) {
  const open = prices.filter((one) => !(time(one.startDate) > moment) && !(time(one.endDate) <= moment));
  const amount = (open.find(isDated) ?? open[0])?.amount;
  return amount == null ? null : Number(amount);
}

/** The prices as they were before a write. */
function before(prices, { action, key, fields }) {
  const isIt = (one) => (one.startDate || null) === (key.startDate || null);
  const others = prices.filter((one) => !isIt(one));
  const earlier = Object.fromEntries(fields.map((field) => [field.name, field.before]));
  return action === "create" ? others : [...others, { ...key, ...prices.find(isIt), ...earlier }];
}

/**
 * Each change of the price as `{ at, amount }`, oldest first, up to a year ahead. Null is no price.
 * `prices` differ only in their dates, and `writes` are theirs, newest first.
 */
export function priceSteps(prices, writes, now) {
  const steps = [];
  let [stored, until] = [prices, Infinity];
  const add = (since) => {
    const dates = stored.flatMap((one) => [time(one.startDate), time(one.endDate)]);
    const moments = [since, ...dates.filter((at) => at > since && at < until).sort((a, b) => a - b)];
    steps.unshift(...moments.map((at) => ({ at, amount: amountAt(stored, at) })));
    until = since;
  };
  for (const write of writes) {
    add(Math.min(time(write.writtenAt), now, until));
    stored = before(stored, write);
  }
  // Of what came before the oldest write that is kept, only the last day is drawn.
  if (stored.length) add(Math.min(until, now) - DAY);
  const lasting = steps.filter((step, at) => step.at !== steps[at + 1]?.at && step.at < now + 366 * DAY);
  return lasting.filter((step, at) => step.amount !== (lasting[at - 1]?.amount ?? null));
}
