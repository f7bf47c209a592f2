"""Saves a profile as the API would."""

from types import SimpleNamespace

from feedmill.control.actor import Actor
from feedmill.control.definitions.profiles import PROFILES, NewProfile


def save(tenant, **profile):
    body = NewProfile.model_validate({"profileId": "own"} | profile)
    return PROFILES.create(Actor("ann", tenant), (), body).profile_id


def keep_in_memory(monkeypatch):
    """Keep saved profiles in a list in place of MongoDB."""
    kept = []

    def create(actor, parents, body):
        kept.append((actor.tenant, body))
        return body

    def saved(tenant, profileId=None):
        return [each for owner, each in kept if owner == tenant and profileId in (None, each.profile_id)]

    monkeypatch.setattr("tests.profiles.PROFILES", SimpleNamespace(create=create))
    monkeypatch.setattr("feedmill.engine.mapping.profile_registry.saved", saved)
    monkeypatch.setattr("feedmill.engine.matching_profiles.saved", saved)
