// Who is here, and for which tenant. The server checks every privilege again.

const TOKEN = "feedmill.token";

// The token is read once, so that a login in another tab cannot change who this one acts as.
export const session = {
  token: localStorage.getItem(TOKEN),
  me: null,
  tenants: [],
  tenant: null,
  feeds: null,
  signIn: null,
};

export function keepToken(token) {
  session.token = token;
  if (token) localStorage.setItem(TOKEN, token);
  else localStorage.removeItem(TOKEN);
}

/** Whether the user has all of these privileges. A null is one that nobody needs. */
export const may = (...privileges) => privileges.every((one) => !one || session.me.privileges.includes(one));

export const feedOf = (jobType) => session.feeds.find((feed) => feed.jobType === jobType);

/** The feeds that go one way and that any user may run. */
export const feedsThat = (direction) =>
  session.feeds.filter((feed) => feed.direction === direction && !feed.privilege);
