// Who is here, and for which tenant. The server checks every privilege again.

export const session = {
  me: null,
  tenants: [],
  tenant: null,
  feeds: null,
  signIn: null,
};

/** Whether the user has all of these privileges. A null is one that nobody needs. */
export const may = (...privileges) => privileges.every((one) => !one || session.me.privileges.includes(one));

export const feedOf = (jobType) => session.feeds.find((feed) => feed.jobType === jobType);

/** The feeds that go one way and that any user may run. */
export const feedsThat = (direction) =>
  session.feeds.filter((feed) => feed.direction === direction && !feed.privilege);
